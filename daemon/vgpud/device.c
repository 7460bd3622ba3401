// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/device.h"

struct device *device_find(const char *name)
{
	struct device *device;

	device_for_each(device)
		if (!strcasecmp(device->name, name))
			return device;
	return NULL;
}

const struct profile *device_profile(const struct device *device,
				     const char *name)
{
	for (unsigned int i = 0; i < device->offer.profile_count; i++)
		if (!strcmp(device->offer.profiles[i].name, name))
			return &device->offer.profiles[i];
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

static int device_add(struct json_object *probed, struct error *error)
{
	struct device *device = calloc(1, sizeof(*device));
	size_t uuid_bytes;

	if (!device)
		return error_set(error, -ENOMEM, "out of memory");
	list_add_tail(&device->node, &vgpud.devices);
	device->probed = json_object_get(probed);
	if (!field_string(probed, "id") || !field_string(probed, "name") ||
	    !field_string(probed, "kind") ||
	    !field_number(probed, "memory_bytes") ||
	    !device_unhex(field_string(probed, "uuid"), device->uuid,
			  sizeof(device->uuid), &uuid_bytes) ||
	    uuid_bytes != sizeof(device->uuid) ||
	    !device_unhex(field_string(probed, "facts"), device->facts,
			  sizeof(device->facts), &device->facts_bytes))
		return error_set(
			error, -EPROTO,
			"vgpu-worker described a device in a way that this vgpud does not know (install vgpu again)");
	return 0;
}

static bool device_setting_is(const char *name, const char *value)
{
	char path[PATH_MAX], *text;
	size_t length;
	bool same;

	file_path(path, "/proc/sys/%s", name);
	if (file_read(path, 64, &text, &length))
		return false;
	same = !strncmp(text, value, strlen(value));
	free(text);
	return same;
}

static const char *device_sandbox_remedy(void)
{
	if (device_setting_is("kernel/apparmor_restrict_unprivileged_userns",
			      "1\n"))
		return "give bwrap an AppArmor profile that allows user namespaces, or run 'sysctl kernel.apparmor_restrict_unprivileged_userns=0'";
	if (device_setting_is("kernel/unprivileged_userns_clone", "0\n"))
		return "allow user namespaces with 'sysctl kernel.unprivileged_userns_clone=1'";
	if (device_setting_is("user/max_user_namespaces", "0\n"))
		return "allow user namespaces with 'sysctl user.max_user_namespaces=15000'";
	return "install bubblewrap and allow user namespaces, also in the seccomp profile of any container around vgpud";
}

static int device_choose_sandbox(struct device *device, struct error *error)
{
	const char *why = field_string(device->probed, "sandbox_error");
	struct error *text = &device->sandbox_error;

	if (vgpud.config.sandbox == CONFIG_SANDBOX_OFF)
		error_format(
			text,
			"the configuration has 'sandbox = off' (to mend that, remove the line)");
	else if (!field_bool(device->probed, "sandboxed"))
		error_format(text, "%.600s (to mend that, %s)",
			     why ?: "its trial failed",
			     device_sandbox_remedy());
	else
		device->sandboxed = true;

	if (device->sandboxed)
		return 0;
	if (vgpud.config.sandbox == CONFIG_SANDBOX_REQUIRED)
		return error_set(
			error, -EPERM,
			"the configuration requires a sandbox, and %s can have none: %s",
			device->name, text->text);
	log_line("warning: the workers of %s are not sandboxed: %s",
		 device->name, text->text);
	return 0;
}

static int device_configure(struct device *device, struct error *error)
{
	const char *model = field_string(device->probed, "name");
	int err;

	device->config = config_for_device(&vgpud.config, device->name);
	err = profile_build_offer(device, error);
	if (err)
		return err;
	device->offer = device->wanted;
	if (!strcmp(field_string(device->probed, "kind"), "cpu"))
		log_line("found no GPU, so %s is the CPU", device->name);
	log_line("%s: %s, with %s for vGPUs", device->name, model,
		 SIZE_TEXT(device->offer.core.memory_bytes));
	return device_choose_sandbox(device, error);
}

static void device_warn_unknown(const char *name)
{
	if (*name && !device_find(name))
		log_line(
			"warning: the configuration names the device %s, which is not here",
			name);
}

int device_discover(struct error *error)
{
	struct json_object *probed;
	struct device *device;
	int err = probe_devices(&probed, error);

	if (err)
		return err;
	for (size_t i = 0; !err && i < json_object_array_length(probed); i++)
		err = device_add(json_object_array_get_idx(probed, i), error);
	json_object_put(probed);
	if (err)
		return err;
	naming_assign();
	for (unsigned int i = 0; i < vgpud.config.device_count; i++)
		device_warn_unknown(vgpud.config.devices[i].name);
	for (unsigned int i = 0; i < vgpud.config.profile_count; i++)
		device_warn_unknown(vgpud.config.profiles[i].device);
	device_for_each(device)
		err = err ?: device_configure(device, error);
	return err;
}

void device_free_all(void)
{
	struct device *device, *ahead;

	list_for_each_safe(device, ahead, &vgpud.devices, node) {
		json_object_put(device->probed);
		free(device);
	}
	list_init(&vgpud.devices);
}
