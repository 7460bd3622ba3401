// SPDX-License-Identifier: MIT
#include "daemon/vgpud/shortage.h"

uint32_t shortage_free_weight(const struct roster *roster,
			      const struct device *device)
{
	uint32_t left = VGPU_WEIGHT_WHOLE;
	const struct vgpu *vgpu;

	roster_for_each(vgpu, roster)
		if (vgpu->device == device && !vgpu->limits.slices)
			left -= MIN(left, vgpu->limits.weight);
	return left;
}

static bool shortage_has_time(const struct roster *roster,
			      const struct device *device)
{
	const struct vgpu *vgpu;

	roster_for_each(vgpu, roster)
		if (vgpu->device == device && !vgpu->limits.slices)
			return true;
	return false;
}

static bool shortage_of_slices(struct error *why, const struct offer *offer,
			       bool has_time, uint32_t slices)
{
	bool has_space = offer->free_slices < offer->core.slices;

	if (offer->core.exclusive && (slices ? has_time : has_space))
		error_format(
			why,
			"the device runs time profiles or space profiles, not both, and it has %s vGPUs (see 'vgpuctl list'; destroy them, or choose such a profile)",
			slices ? "time" : "space");
	else if (slices && slices + has_time > offer->free_slices)
		error_format(
			why,
			"it needs %u of the device's %u slices and %u can be had%s (see 'vgpuctl list', and destroy a vGPU)",
			slices, offer->core.slices,
			offer->free_slices - MIN(offer->free_slices, has_time),
			has_time ? ", as the time vGPUs keep one" : "");
	else if (!slices && has_space && !offer->free_slices)
		error_format(
			why,
			"space vGPUs own all of its slices (see 'vgpuctl list', and destroy one)");
	else
		return false;
	return true;
}

void shortage_explain(struct error *why, const struct roster *roster,
		      const struct device *device,
		      const struct vgpu_limits *limits)
{
	uint32_t weight = shortage_free_weight(roster, device);
	const struct offer *offer = &device->offer;

	if (shortage_of_slices(why, offer, shortage_has_time(roster, device),
			       limits->slices))
		return;
	if (offer->core.overcommit_bytes &&
	    limits->memory_bytes > offer->core.memory_bytes)
		error_format(
			why,
			"it needs %s, and overcommitted or not, a vGPU must fit in the device's %s",
			SIZE_TEXT(limits->memory_bytes),
			SIZE_TEXT(offer->core.memory_bytes));
	else if (limits->memory_bytes > offer->free_bytes)
		error_format(
			why,
			"it needs %s and %s are free (see 'vgpuctl list'; destroy a vGPU, or ask for less)",
			SIZE_TEXT(limits->memory_bytes),
			SIZE_TEXT(offer->free_bytes));
	else if (offer->core.policy == VGPU_POLICY_FIXED && !limits->slices &&
		 limits->weight > weight)
		error_format(
			why,
			"it needs a weight of %u, and under the fixed policy %u of %d is free (see 'vgpuctl list'; destroy a vGPU, or lower a weight)",
			limits->weight, weight, VGPU_WEIGHT_WHOLE);
	else
		error_format(
			why,
			"a device holds at most %d vGPUs (see 'vgpuctl list', and destroy one)",
			VGPU_INSTANCES_MAX);
}
