// SPDX-License-Identifier: MIT
/* A device as the module knows it: an mdev parent. */
#include <errno.h>
#include <string.h>

#include "daemon/vgpud/kernel/kernel.h"

struct survey {
	struct device *device;
	bool found;
};

static void parent_put_profile(struct nl_msg *message,
			       const struct profile *profile)
{
	struct nlattr *nest =
		nla_nest_start(message, VGPU_A_PROFILE | NLA_F_NESTED);

	netlink_put_string(message, VGPU_A_PROFILE_NAME, profile->name);
	netlink_put_limits(message, &profile->limits);
	nla_nest_end(message, nest);
}

static void parent_put_config(struct nl_msg *message,
			      const struct vgpu_core_config *config)
{
	netlink_put_u64(message, VGPU_A_MEMORY_BYTES, config->memory_bytes);
	netlink_put_u32(message, VGPU_A_SLICE_US, config->slice_us);
	netlink_put_u32(message, VGPU_A_HANG_MS, config->hang_ms);
	netlink_put_u32(message, VGPU_A_POLICY, config->policy);
	netlink_put_u32(message, VGPU_A_SLICES, config->slices);
	if (config->exclusive)
		netlink_put(message, VGPU_A_EXCLUSIVE, "", 0);
}

static int parent_add(const struct device *device)
{
	struct nl_msg *message = netlink_message(VGPU_CMD_DEVICE_ADD, 0);
	const struct offer *offer = &device->wanted;

	if (!message)
		return -ENOMEM;
	netlink_put_string(message, VGPU_A_DEVICE, device->name);
	netlink_put(message, VGPU_A_DEVICE_UUID, device->uuid, VGPU_UUID_SIZE);
	parent_put_config(message, &offer->core);
	if (device->config.kill_hung_direct)
		netlink_put(message, VGPU_A_KILL_HUNG_DIRECT, "", 0);
	netlink_put(message, VGPU_A_FACTS, device->facts, device->facts_bytes);
	for (unsigned int i = 0; i < offer->profile_count; i++)
		parent_put_profile(message, &offer->profiles[i]);
	return netlink_request(message, NULL, NULL);
}

int parent_register(struct device *device, struct error *error)
{
	int err = parent_add(device);

	device->mediated = err == -EBUSY ? device : NULL;
	if (err == -EBUSY)
		log_line(
			"%s has vGPUs, so its changed settings wait until it is empty",
			device->name);
	else if (err)
		return error_set(error, err, "vgpu.ko refused %s: %s",
				 device->name, netlink_reason(err));
	return 0;
}

void parent_retry(struct device *device)
{
	if (!device->mediated || parent_add(device))
		return;
	device->mediated = NULL;
	log_line("%s now has its changed settings", device->name);
}

static int parent_read_profile(struct nlattr **attrs, void *data)
{
	struct offer *offer = data;
	struct profile *profile;

	if (offer->profile_count == VGPU_PROFILES_MAX)
		return -EPROTO;
	profile = &offer->profiles[offer->profile_count++];
	netlink_get_string(attrs[VGPU_A_PROFILE_NAME], profile->name,
			   sizeof(profile->name));
	netlink_get_limits(attrs, &profile->limits);
	profile->available = netlink_number(attrs[VGPU_A_AVAILABLE]);
	return 0;
}

static void parent_read_config(struct nlattr **attrs,
			       struct vgpu_core_config *config)
{
	config->memory_bytes = netlink_number(attrs[VGPU_A_MEMORY_BYTES]);
	config->slice_us = netlink_number(attrs[VGPU_A_SLICE_US]);
	config->hang_ms = netlink_number(attrs[VGPU_A_HANG_MS]);
	config->policy = netlink_number(attrs[VGPU_A_POLICY]);
	config->slices = netlink_number(attrs[VGPU_A_SLICES]);
	config->exclusive = attrs[VGPU_A_EXCLUSIVE];
}

static int parent_read(struct nlattr **attrs, void *data)
{
	struct survey *survey = data;
	struct offer *offer = &survey->device->offer;
	char name[VGPU_NAME_SIZE];

	netlink_get_string(attrs[VGPU_A_DEVICE], name, sizeof(name));
	if (strcmp(name, survey->device->name) != 0)
		return 0;
	survey->found = true;
	parent_read_config(attrs, &offer->core);
	offer->free_slices = netlink_number(attrs[VGPU_A_SLICES_FREE]);
	offer->free_bytes = netlink_number(attrs[VGPU_A_MEMORY_FREE_BYTES]);
	offer->profile_count = 0;
	return netlink_each_profile(parent_read_profile, offer);
}

int parent_survey(struct device *device)
{
	struct survey survey = { .device = device };
	int err = netlink_request(netlink_message(VGPU_CMD_DEVICE_GET,
						  NLM_F_DUMP),
				  parent_read, &survey);

	return err || survey.found ? err : -ENODEV;
}
