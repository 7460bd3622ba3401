// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/vgpud/mediator/parent.h"
#include "daemon/vgpud/model/problem.h"
#include "daemon/vgpud/model/trust.h"

#define PARENT_BUSY_TRIES 20
#define PARENT_BUSY_PAUSE_US 10000

struct survey {
	struct device *device;
	bool found;
};

/* @address is that of the PCI function to register under, or NULL. */
static int parent_send(const struct device *device, const char *address)
{
	struct nl_msg *message = netlink_message(VGPU_CMD_DEVICE_ADD, 0);
	const struct capacity *capacity = &device->wanted;

	if (!message)
		return -ENOMEM;
	attr_put_string(message, VGPU_A_DEVICE, device->name);
	attr_put(message, VGPU_A_DEVICE_UUID, device->uuid, VGPU_UUID_SIZE);
	if (address)
		attr_put_string(message, VGPU_A_PCI_ADDRESS, address);
	attr_put_config(message, &capacity->core);
	attr_put_flag(message, VGPU_A_KILL_HUNG_DIRECT,
		      device->config.kill_hung_direct);
	attr_put_flag(message, VGPU_A_ISOLATED,
		      trust_is_needed(device) &&
			      (!device->vgpud->mediator->is_module ||
			       netlink_knows(VGPU_A_ISOLATED)));
	attr_put_flag(message, FAMILY_A_ON_CPU,
		      !device->vgpud->mediator->is_module &&
			      device_is_cpu(device));
	attr_put(message, VGPU_A_FACTS, device->capabilities,
		 device->capabilities_bytes);
	for (unsigned int i = 0; i < capacity->profile_count; i++)
		attr_put_profile(message, &capacity->profiles[i], false);
	return netlink_request(message, NULL, NULL);
}

static const char *parent_address(const struct device *device)
{
	const char *address = device->config.pci_parent;

	if (strcmp(address, "yes") != 0)
		return strcmp(address, "no") != 0 ? address : NULL;
	address = field_string(device->probed, "pci_address");
	if (!address)
		problem_set(
			device->vgpud, "parent", device->name,
			"%s gets no PCI parent: its driver names no PCI address (give one, as in 'pci_parent = 0000:01:00.0')",
			device->name);
	return address;
}

/* Tenants that need no PCI parent are served even if it cannot be had. */
static int parent_add(const struct device *device)
{
	struct vgpud *vgpud = device->vgpud;
	int tries = PARENT_BUSY_TRIES, err;
	const char *address;

	if (!vgpud->mediator->is_module)
		return parent_send(device, NULL);
	problem_clear(vgpud, "parent", device->name);
	address = parent_address(device);
	while ((err = parent_send(device, address)) == -EAGAIN && --tries)
		usleep(PARENT_BUSY_PAUSE_US);
	if (err != -ENXIO && err != -EADDRINUSE && err != -EAGAIN)
		return err;
	problem_set(
		vgpud, "parent", device->name,
		"%s cannot have %s as its PCI parent: %s (check 'pci_parent' against 'lspci -Dk', then reload vgpud)",
		device->name, address, netlink_reason(err));
	return parent_send(device, NULL);
}

/* After an upgrade, the old module stays loaded until the next boot. */
static void parent_check_steering(struct device *device)
{
	struct vgpu_core_config *config = &device->wanted.core;

	if (!config->steered || !device->vgpud->mediator->is_module ||
	    netlink_knows(VGPU_A_STEERED))
		return;
	config->steered = false;
	config->timeslice_us = device->config.timeslice_us;
	vgpu_core_config_complete(config);
	field_add_string(
		device->probed, "not_steerable",
		"the vgpu.ko that is loaded is too old; load the new one");
}

/* It would refuse the device for either attribute, and takes no checkpoints. */
static void parent_check_paging(struct device *device)
{
	struct vgpu_core_config *config = &device->wanted.core;
	struct vgpud *vgpud = device->vgpud;

	problem_clear(vgpud, "module", device->name);
	if (!vgpud->mediator->is_module || netlink_knows(VGPU_A_NO_CHECKPOINTS))
		return;
	config->no_checkpoints = false;
	config->idle_ms = 0;
	if ((device->config.checkpoint_cuda && device_cuda(device)) ||
	    device->config.idle_ms)
		problem_set(
			vgpud, "module", device->name,
			"CUDA's checkpoints and idle_timeout have no effect on %s: the vgpu.ko that is loaded is too old (load the new one)",
			device->name);
}

/* Whether a card isolates can rest on the scheduler that it turns out to have. */
static int parent_review(struct device *device)
{
	int err = parent_survey(device);

	if (err || device->capacity.isolated == trust_is_needed(device))
		return err;
	err = parent_add(device);
	return err && err != -EBUSY ? err : parent_survey(device);
}

int parent_register(struct device *device, struct error *error)
{
	struct vgpud *vgpud = device->vgpud;
	int err;

	parent_check_steering(device);
	parent_check_paging(device);
	err = parent_add(device);
	device_set_waiting(device, err == -EBUSY);
	if (err && err != -EBUSY)
		return error_set(error, err, "%s refused %s: %s",
				 vgpud->mediator->program, device->name,
				 netlink_reason(err));
	/* What it offers, which may not be what it wants. */
	err = parent_review(device);
	if (err == -ENOTUNIQ)
		return error_set(
			error, err,
			"%s still has vGPUs on another card named %s (put devices.json back in %s as it was, or reboot)",
			vgpud->mediator->program, device->name,
			vgpud->state_dir);
	return err ? error_set(error, err, "cannot ask %s about %s: %s",
			       vgpud->mediator->program, device->name,
			       netlink_reason(err)) :
		     0;
}

int parent_register_all(struct vgpud *vgpud, struct error *error)
{
	struct device *device;
	int err = 0;

	device_for_each(device, vgpud)
		err = err ?: parent_register(device, error);
	return err;
}

bool parent_retry(struct device *device)
{
	if (!device->waiting || parent_add(device))
		return false;
	device_set_waiting(device, false);
	parent_review(device);
	return true;
}

int parent_unregister(struct device *device)
{
	struct nl_msg *message = netlink_message(VGPU_CMD_DEVICE_DEL, 0);
	int err;

	attr_put_string(message, VGPU_A_DEVICE, device->name);
	err = netlink_request(message, NULL, NULL);
	return err == -ENOENT ? 0 : err;
}

static void parent_read_place(struct nlattr **attrs, struct capacity *capacity)
{
	attr_get_string(attrs[VGPU_A_PCI_ADDRESS] ?: attrs[VGPU_A_DEVICE],
			capacity->mdev_parent, sizeof(capacity->mdev_parent));
	attr_get_string(attrs[VGPU_A_PCI_DRIVER], capacity->mdev_prefix,
			sizeof(capacity->mdev_prefix));
	if (!attrs[VGPU_A_PCI_DRIVER])
		snprintf(capacity->mdev_prefix, sizeof(capacity->mdev_prefix),
			 "vgpu");
}

static int parent_read(struct nlattr **attrs, void *data)
{
	struct survey *survey = data;
	struct capacity *capacity = &survey->device->capacity;
	char name[VGPU_NAME_SIZE];
	uuid_t uuid;

	attr_get_string(attrs[VGPU_A_DEVICE], name, sizeof(name));
	if (strcmp(name, survey->device->name) != 0)
		return 0;
	attr_get(attrs[VGPU_A_DEVICE_UUID], uuid, sizeof(uuid));
	if (uuid_compare(uuid, survey->device->uuid))
		return -ENOTUNIQ;
	survey->found = true;
	capacity->core = attr_get_config(attrs);
	capacity->isolated = attrs[VGPU_A_ISOLATED];
	parent_read_place(attrs, capacity);
	capacity->free_slices = attr_number(attrs[VGPU_A_SLICES_FREE]);
	capacity->free_bytes = attr_number(attrs[VGPU_A_MEMORY_FREE_BYTES]);
	return attr_get_profiles(netlink_reply(), capacity->profiles,
				 &capacity->profile_count);
}

int parent_survey(struct device *device)
{
	struct survey survey = { .device = device };
	int err = netlink_request(netlink_message(VGPU_CMD_DEVICE_GET,
						  NLM_F_DUMP),
				  parent_read, &survey);

	/* One that has lost its driver offers nothing, and the others go on. */
	if (!err && !survey.found)
		device->capacity =
			(struct capacity){ .core = device->capacity.core };
	return err;
}
