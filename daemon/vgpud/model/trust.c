// SPDX-License-Identifier: MIT
#include <string.h>

#include "daemon/vgpud/model/note.h"
#include "daemon/vgpud/model/trust.h"

bool trust_has_profile(const struct vgpud *vgpud, const char *profile)
{
	for (unsigned int i = 0; i < vgpud->config.profile_count; i++)
		if (!strcmp(vgpud->config.profiles[i].name, profile))
			return vgpud->config.profiles[i].trusted;
	return false;
}

bool trust_is_marked(struct vgpud *vgpud, const uuid_t vgpu)
{
	return *note_get(vgpud, NOTE_TRUST, vgpu);
}

int trust_mark(struct vgpud *vgpud, const uuid_t vgpu, bool trusted,
	       struct error *error)
{
	int err = note_set(vgpud, NOTE_TRUST, vgpu, trusted ? "yes" : NULL);

	return err ? error_set(error, err, "cannot note the trust in %s: %s",
			       vgpud->runtime_dir, strerror(-err)) :
		     0;
}

bool trust_has_vgpu(struct vgpud *vgpud, const struct vgpu *vgpu)
{
	return trust_is_marked(vgpud, vgpu->uuid) ||
	       trust_has_profile(vgpud, vgpu->profile);
}

bool trust_is_needed(const struct device *device)
{
	const struct capacity *capacity = device->waiting ? &device->capacity :
							    &device->wanted;

	if (!device_cuda(device))
		return false;
	return device->config.has_isolated ? device->config.isolated :
					     capacity->core.steered;
}

bool trust_is_needed_anywhere(struct vgpud *vgpud)
{
	const struct device *device;

	device_for_each(device, vgpud)
		if (trust_is_needed(device))
			return true;
	return false;
}

const char *trust_obstacle(const struct vgpu *vgpu)
{
	const struct vgpu_core_config *core = &vgpu->device->capacity.core;

	if (vgpu->limits.slices)
		return "it has a space profile";
	if (!core->steered)
		return "its card is not steered";
	if (core->page_all)
		return "its card has 'page_cuda = yes'";
	if (vgpu->limits.bandwidth)
		return "it has a limit on bandwidth";
	if (*note_get(vgpu->device->vgpud, NOTE_REWRITE, vgpu->uuid))
		return "it has rewrites";
	return NULL;
}

/* Only direct CUDA can be checkpointed, and a guest could not have that anyway. */
static const char *trust_container_obstacle(const struct vgpu *vgpu)
{
	const struct vgpu_core_config *core = &vgpu->device->capacity.core;
	const char *obstacle = trust_obstacle(vgpu);

	if (obstacle)
		return obstacle;
	if (core->overcommit_bytes || core->idle_ms)
		return "its card pages memory";
	if (!vgpu->device->capacity.isolated)
		return "the mediator that runs is too old";
	return NULL;
}

enum trust_container trust_judge(struct vgpud *vgpud, const struct vgpu *vgpu,
				 struct error *why)
{
	const char *obstacle;

	if (!trust_is_needed(vgpu->device) || trust_has_vgpu(vgpud, vgpu))
		return TRUST_DIRECT;
	obstacle = trust_container_obstacle(vgpu);
	if (!obstacle)
		return TRUST_ISOLATED;
	if (why)
		error_format(
			why,
			"a container on %s cannot be isolated, since %s (an operator can mark the vGPU or its profile as trusted)",
			vgpu->name, obstacle);
	return TRUST_REFUSED;
}
