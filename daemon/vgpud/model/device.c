// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/model/device.h"
#include "daemon/vgpud/model/problem.h"

#define DEVICE_CHECKPOINTS_SINCE 580

struct device *device_find(struct vgpud *vgpud, const char *name)
{
	struct device *device;

	device_for_each(device, vgpud)
		if (!strcasecmp(device->name, name))
			return device;
	return NULL;
}

static struct device *device_find_in(struct list *list, const uuid_t uuid)
{
	struct device *device;

	list_for_each(device, list, node)
		if (!uuid_compare(device->uuid, uuid))
			return device;
	return NULL;
}

struct device *device_find_uuid(struct vgpud *vgpud, const uuid_t uuid)
{
	return device_find_in(&vgpud->devices, uuid);
}

bool device_is_cpu(const struct device *device)
{
	return !strcmp(field_string(device->probed, "kind"), "cpu");
}

bool device_is_mig(const struct device *device)
{
	return field_bool(device->probed, "mig");
}

bool device_lacks_mps(const struct device *device)
{
	return device_cuda(device) &&
	       !field_string(device_cuda(device), "mps_control");
}

const struct profile *device_profile(const struct device *device,
				     const char *name)
{
	for (unsigned int i = 0; i < device->capacity.profile_count; i++)
		if (!strcasecmp(device->capacity.profiles[i].name, name))
			return &device->capacity.profiles[i];
	return NULL;
}

static bool device_unhex(const char *text, uint8_t *bytes, size_t room,
			 size_t *count)
{
	static const char digits[] = "0123456789abcdef";
	size_t nibbles = 0;

	for (; text && *text; text++) {
		const char *digit = strchr(digits, *text | 0x20);

		if (*text == '-')
			continue;
		if (!digit || nibbles / 2 == room)
			return false;
		bytes[nibbles / 2] = bytes[nibbles / 2] << 4 | (digit - digits);
		nibbles++;
	}
	*count = nibbles / 2;
	return text && nibbles % 2 == 0;
}

static bool device_read(struct device *device, struct json_object *probed)
{
	size_t uuid_bytes;

	return field_string(probed, "id") && field_string(probed, "name") &&
	       field_string(probed, "kind") &&
	       field_number(probed, "memory_bytes") &&
	       device_unhex(field_string(probed, "uuid"), device->uuid,
			    sizeof(device->uuid), &uuid_bytes) &&
	       uuid_bytes == sizeof(device->uuid) &&
	       device_unhex(field_string(probed, "capabilities"),
			    device->capabilities, sizeof(device->capabilities),
			    &device->capabilities_bytes);
}

struct json_object *device_entry(const struct device *device,
				 struct json_object *found)
{
	struct device other = {};

	for (size_t i = 0; i < json_object_array_length(found); i++) {
		struct json_object *entry = json_object_array_get_idx(found, i);

		if (device_read(&other, entry) &&
		    !uuid_compare(other.uuid, device->uuid))
			return entry;
	}
	return NULL;
}

int device_add(struct vgpud *vgpud, struct json_object *probed,
	       struct error *error)
{
	struct device fresh = { .vgpud = vgpud }, *device;

	if (!device_read(&fresh, probed))
		return error_set(
			error, -EPROTO,
			"vgpu-worker described a device in a way that this vgpud does not know (install vgpu again)");
	if (device_find_uuid(vgpud, fresh.uuid))
		return 0;
	device = device_find_in(&vgpud->retired_devices, fresh.uuid);
	if (device) {
		list_del(&device->node);
		json_object_put(device->probed);
	} else {
		device = malloc(sizeof(*device));
	}
	if (!device)
		return error_set(error, -ENOMEM, "out of memory");
	*device = fresh;
	device->probed = json_object_get(probed);
	list_add_tail(&device->node, &vgpud->devices);
	return 0;
}

void device_announce(const struct device *device)
{
	if (device_is_cpu(device))
		log_line("found no GPU, so %s is the CPU", device->name);
	log_line("%s: %s, with %s for vGPUs", device->name,
		 field_string(device->probed, "name"),
		 SIZE_TEXT(device->wanted.core.memory_bytes));
	if (!device->sandboxed)
		log_line("warning: the workers of %s are not sandboxed: %s",
			 device->name, device->sandbox_error.text);
}

void device_set_waiting(struct device *device, bool waiting)
{
	if (waiting)
		problem_set(
			device->vgpud, "waiting", device->name,
			"%s has vGPUs, so its changed settings wait until it is empty (destroy them, or reboot)",
			device->name);
	else
		problem_clear(device->vgpud, "waiting", device->name);
	if (device->waiting && !waiting)
		log_line("%s now has its changed settings", device->name);
	device->waiting = waiting;
}

bool device_pages_cuda(const struct device *device)
{
	const struct vgpu_core_config *core = &device->capacity.core;
	const char *driver = field_string(device->probed, "driver") ?: "";

	if (!device_cuda(device))
		return false;
	return core->page_all ||
	       (device->config.checkpoint_cuda && !core->no_checkpoints &&
		!problem_find(device->vgpud, "module", device->name) &&
		strtol(driver, NULL, 10) >= DEVICE_CHECKPOINTS_SINCE);
}

void device_retire(struct device *device)
{
	struct vgpud *vgpud = device->vgpud;

	problem_clear(vgpud, "waiting", device->name);
	problem_clear(vgpud, "parent", device->name);
	problem_clear(vgpud, "module", device->name);
	problem_clear(vgpud, "sandbox", device->name);
	list_del(&device->node);
	list_add_tail(&device->node, &vgpud->retired_devices);
}

void device_free_all(struct vgpud *vgpud)
{
	struct device *device, *ahead;

	list_splice_tail(&vgpud->devices, &vgpud->retired_devices);
	list_for_each_safe(device, ahead, &vgpud->retired_devices, node) {
		json_object_put(device->probed);
		free(device);
	}
	list_init(&vgpud->retired_devices);
}
