// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/vgpud/device.h"
#include "libvgpu/control/limit.h"

#define PROFILE_PARTS_MAX 16
/* So that every built-in profile is whole MiB, and its instances fill the device. */
#define PROFILE_GRAIN (PROFILE_PARTS_MAX * MIB)

static void profile_add(struct offer *offer, const char *name,
			struct vgpu_limits limits, uint64_t memory_bytes)
{
	struct profile *profile = &offer->profiles[offer->profile_count++];
	uint64_t weight = (__uint128_t)memory_bytes * CONFIG_WEIGHT_WHOLE /
			  offer->memory_bytes;

	snprintf(profile->name, sizeof(profile->name), "%s", name);
	limits.memory_bytes = memory_bytes;
	limits.weight = limits.weight ?: MAX(weight, 1);
	profile->limits = limits;
}

static void profile_add_own(struct device *device,
			    const struct config_profile *own)
{
	struct offer *offer = &device->wanted;
	uint64_t bytes = size_bytes(&own->memory, offer->memory_bytes);

	if (*own->device && strcasecmp(own->device, device->name) != 0)
		return;
	if (bytes >= LIMIT_MEMORY_MIN && bytes <= offer->memory_bytes)
		profile_add(offer, own->name, own->limits, bytes);
	else
		log_line(
			"warning: %s does not offer the profile %s, which has %s: give it from 1 MiB to %s",
			device->name, own->name, SIZE_TEXT(bytes),
			SIZE_TEXT(offer->memory_bytes));
}

int profile_build_offer(struct device *device, struct error *error)
{
	const struct vgpu_limits plain = { .priority = VGPU_PRIORITY_NORMAL };
	uint64_t whole = field_number(device->probed, "memory_bytes");
	uint64_t reserve = size_bytes(&device->config.reserve, whole);
	uint64_t left = whole - MIN(reserve, whole);
	struct offer *offer = &device->wanted;
	char name[VGPU_PROFILE_NAME_SIZE];

	*offer = (struct offer){ .memory_bytes = left - left % PROFILE_GRAIN };
	if (!offer->memory_bytes)
		return error_set(
			error, -EINVAL,
			"a reserve of %s leaves nothing of the %s of %s (lower 'reserve' in the configuration)",
			SIZE_TEXT(reserve), SIZE_TEXT(whole), device->name);
	for (unsigned int parts = 1; parts <= PROFILE_PARTS_MAX; parts *= 2) {
		snprintf(name, sizeof(name), "time-1of%u", parts);
		profile_add(offer, name, plain, offer->memory_bytes / parts);
	}
	for (unsigned int i = 0; i < vgpud.config.profile_count; i++)
		profile_add_own(device, &vgpud.config.profiles[i]);
	return 0;
}
