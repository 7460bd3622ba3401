// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The calls about a vGPU, each passed on to its parts in the order that they
 * need.
 */
#include "base/util.h"
#include "core.h"

/* What steering goes by; NULL unless it is a time vGPU of a steered device. */
static const struct vgpu_policy_member *
steered_member(const struct vgpu_core_instance *instance)
{
	if (!instance->core->config.steered || instance->limits.slices)
		return NULL;
	return vgpu_sched_instance_member(&instance->sched);
}

int vgpu_core_instance_add(struct vgpu_core *core,
			   struct vgpu_core_instance *instance,
			   const struct vgpu_limits *limits, __u64 now)
{
	if (!vgpu_core_limits_valid(limits))
		return -EINVAL;
	if (!vgpu_core_available(core, limits))
		return -ENOSPC;

	instance->limits = *limits;
	instance->core = core;
	core->instances++;
	vgpu_sched_instance_add(&core->sched, &instance->sched, limits);
	vgpu_steer_instance_add(&core->steer, &instance->steer,
				steered_member(instance));
	vgpu_memory_instance_add(&core->memory, &instance->memory,
				 limits->memory_bytes);
	vgpu_bandwidth_instance_init(&instance->bandwidth, limits->bandwidth,
				     now);
	return 0;
}

int vgpu_core_instance_set(struct vgpu_core_instance *instance,
			   const struct vgpu_limits *limits, __u64 now)
{
	bool reshares = limits->weight != instance->limits.weight ||
			limits->cap_percent != instance->limits.cap_percent ||
			limits->priority != instance->limits.priority;
	int err;

	if (!vgpu_core_limits_valid(limits) ||
	    limits->slices != instance->limits.slices)
		return -EINVAL;
	if (!vgpu_sched_instance_may_set(&instance->sched, limits))
		return -ENOSPC;
	if (!vgpu_bandwidth_instance_may_set(&instance->bandwidth,
					     limits->bandwidth))
		return -EBUSY;
	err = vgpu_memory_instance_set(&instance->memory, limits->memory_bytes);
	if (err)
		return err;

	instance->limits = *limits;
	vgpu_bandwidth_instance_set(&instance->bandwidth, limits->bandwidth,
				    now);
	vgpu_sched_instance_set(&instance->sched, limits, now);
	if (reshares)
		vgpu_steer_instance_restart(&instance->steer, now);
	vgpu_sched_instance_publish(&instance->sched);
	return 0;
}

int vgpu_core_instance_suspend(struct vgpu_core_instance *instance,
			       bool suspended, __u64 now)
{
	return vgpu_memory_instance_suspend(&instance->memory, suspended, now);
}

static int check_move(const struct vgpu_core_instance *instance,
		      const struct vgpu_core *to)
{
	if (!vgpu_memory_instance_follows_moves(&instance->memory, &to->memory))
		return -EOPNOTSUPP;
	if (!vgpu_core_available(to, &instance->limits) ||
	    !vgpu_memory_instance_fits(&instance->memory, &to->memory))
		return -ENOSPC;
	if (!vgpu_memory_instance_is_paged_out(&instance->memory) ||
	    !vgpu_sched_instance_is_drained(&instance->sched))
		return -EBUSY;
	return 0;
}

int vgpu_core_instance_move(struct vgpu_core_instance *instance,
			    struct vgpu_core *to, __u64 now)
{
	struct vgpu_core *from = instance->core;
	int err = check_move(instance, to);

	if (err)
		return err;
	vgpu_steer_instance_detach(&instance->steer, now);
	vgpu_memory_instance_detach(&instance->memory);
	vgpu_sched_instance_detach(&instance->sched, now);
	from->instances--;
	vgpu_core_tick(from, now);
	vgpu_memory_review(&from->memory, now);

	instance->core = to;
	to->instances++;
	vgpu_bandwidth_instance_restart(&instance->bandwidth, now);
	vgpu_memory_instance_attach(&to->memory, &instance->memory, now);
	vgpu_steer_instance_attach(&to->steer, &instance->steer,
				   steered_member(instance));
	/* It publishes the pages, so it comes after the other parts. */
	vgpu_sched_instance_attach(&to->sched, &instance->sched,
				   &instance->limits, now);
	vgpu_memory_review(&to->memory, now);
	return 0;
}

void vgpu_core_instance_retire(struct vgpu_core_instance *instance)
{
	vgpu_memory_instance_retire(&instance->memory);
}

void vgpu_core_instance_remove(struct vgpu_core_instance *instance, __u64 now)
{
	vgpu_memory_instance_remove(&instance->memory);
	vgpu_steer_instance_remove(&instance->steer);
	vgpu_sched_instance_remove(&instance->sched);
	instance->core->instances--;
	vgpu_core_tick(instance->core, now);
}

void vgpu_core_instance_usage(const struct vgpu_core_instance *instance,
			      __u64 now, struct vgpu_usage *usage)
{
	*usage = (struct vgpu_usage){ 0 };
	vgpu_sched_instance_usage(&instance->sched, now, usage);
	vgpu_steer_instance_usage(&instance->steer, usage);
	vgpu_memory_instance_usage(&instance->memory, usage);
	vgpu_bandwidth_instance_usage(&instance->bandwidth, usage);
}

__u64 vgpu_core_instance_slices(const struct vgpu_core_instance *instance)
{
	return vgpu_sched_instance_owned_slices(&instance->sched);
}

__u64 vgpu_core_instance_leased_slices(const struct vgpu_core_instance *instance)
{
	return vgpu_sched_instance_leased_slices(&instance->sched);
}

bool vgpu_core_instance_is_holder(const struct vgpu_core_instance *instance)
{
	return vgpu_sched_instance_is_holder(&instance->sched);
}

bool vgpu_core_instance_has_neighbours(const struct vgpu_core_instance *instance)
{
	return vgpu_sched_instance_has_neighbours(&instance->sched);
}
