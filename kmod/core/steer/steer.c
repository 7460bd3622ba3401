// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Every time vGPU of a steered device has a lease of its own, and the device
 * goes round those that have work. Turns in proportion to the weights come near
 * the right shares, and stopping does the rest.
 *
 * Reports drive all of this. Each pause ends by itself, so there is no timer,
 * and a mediator that stalls leaves nobody stopped.
 */
#include "internal.h"

void vgpu_steer_init(struct vgpu_steer *steer, const struct vgpu_steer_ops *ops,
		     const struct vgpu_core_config *config)
{
	*steer = (struct vgpu_steer){
		.ops = ops,
		.timeslice_ns = config->timeslice_us * VGPU_US,
	};
}

static __u64 advance(struct vgpu_steer *steer, __u64 now)
{
	steer->now = vgpu_max(steer->now, now);
	return steer->now;
}

static void drop_gate(struct vgpu_steer_gate *gate, __u64 now)
{
	struct vgpu_steer_instance *instance = gate->instance;

	if (!gate->meter.awake)
		return;
	vgpu_use_rest(gate);
	vgpu_review_instance(instance, advance(instance->steer, now));
	vgpu_review_device(instance->steer);
}

void vgpu_steer_instance_add(struct vgpu_steer *steer,
			     struct vgpu_steer_instance *instance,
			     const struct vgpu_policy_member *member)
{
	*instance = (struct vgpu_steer_instance){ .steer = steer,
						  .member = member };
	vgpu_list_add(&steer->instances, instance);
}

void vgpu_steer_instance_remove(struct vgpu_steer_instance *instance)
{
	vgpu_list_remove(instance);
}

/* What was owed under the old limits would keep the new ones from showing. */
void vgpu_steer_instance_restart(struct vgpu_steer_instance *instance,
				 __u64 now)
{
	struct vgpu_steer_gate *gate;

	if (!instance->member)
		return;
	now = advance(instance->steer, now);
	for (gate = instance->gates; gate; gate = gate->next)
		vgpu_use_distrust_load(gate, now);
	vgpu_pause_end_throttle(instance, now);
	instance->cap_clock = now;
	vgpu_video_forgive(&instance->video);
	vgpu_review_forgive(instance->steer);
	vgpu_review_device(instance->steer);
}

void vgpu_steer_instance_detach(struct vgpu_steer_instance *instance, __u64 now)
{
	struct vgpu_steer_gate *gate;

	for (gate = instance->gates; gate; gate = gate->next)
		drop_gate(gate, now);
	vgpu_steer_instance_remove(instance);
}

void vgpu_steer_instance_attach(struct vgpu_steer *steer,
				struct vgpu_steer_instance *instance,
				const struct vgpu_policy_member *member)
{
	struct vgpu_usage_times usage = instance->usage;
	struct vgpu_steer_gate *gates = instance->gates;

	vgpu_steer_instance_add(steer, instance, member);
	instance->usage = usage;
	instance->gates = gates;
}

void vgpu_steer_instance_usage(const struct vgpu_steer_instance *instance,
			       struct vgpu_usage *usage)
{
	vgpu_usage_add_times(usage, &instance->usage);
}

void vgpu_steer_gate_add(struct vgpu_steer_instance *instance,
			 struct vgpu_steer_gate *gate)
{
	*gate = (struct vgpu_steer_gate){ .instance = instance };
	vgpu_list_add(&instance->gates, gate);
}

void vgpu_steer_gate_close(struct vgpu_steer_gate *gate, __u64 now)
{
	struct vgpu_steer_instance *instance = gate->instance;

	if (gate->blind && instance->member) {
		now = advance(instance->steer, now);
		vgpu_pause_add_debt(instance, vgpu_blind_close(gate, now), now);
		vgpu_turn_pause(instance, &instance->steer->load, now);
	}
	gate->closed = true;
	drop_gate(gate, now);
}

void vgpu_steer_gate_remove(struct vgpu_steer_gate *gate, __u64 now)
{
	vgpu_steer_gate_close(gate, now);
	vgpu_list_remove(gate);
}

/* It wakes no gate, so those who use the processors notice nothing of it. */
static void use_video(struct vgpu_steer_gate *gate,
		      const struct vgpu_video_use *use, __u64 now)
{
	struct vgpu_steer *steer = gate->instance->steer;

	if (!vgpu_video_charge(gate, use, now))
		return;
	vgpu_turn_pause(gate->instance, &steer->load, now);
	/* Others may be held for it. */
	if (gate->meter.awake && now >= steer->review_at)
		vgpu_review_device(steer);
}

int vgpu_steer_gate_use(struct vgpu_steer_gate *gate,
			const struct vgpu_use *use, __u64 now)
{
	struct vgpu_steer_instance *instance = gate->instance;
	struct vgpu_steer *steer = instance->steer;
	const union vgpu_any_use any = { .processors = *use };
	bool is_video = use->flags & VGPU_USE_VIDEO;
	__u64 ns, late_ns;

	if (is_video ? !vgpu_video_valid(&any.video) : !vgpu_use_valid(use))
		return -EINVAL;
	if (!instance->member || gate->closed)
		return -EOPNOTSUPP;
	now = advance(steer, now);
	if (is_video) {
		use_video(gate, &any.video, now);
		return 0;
	}
	if (instance->throttled_until <= now)
		vgpu_pause_end_throttle(instance, now);
	ns = vgpu_use_count(gate, use, &late_ns, now);
	vgpu_review_charge(instance, use, ns);
	vgpu_pause_add_debt(instance, late_ns, now);
	vgpu_pause_charge_cap(gate, ns, now);
	vgpu_review_instance(instance, now);
	if (now >= steer->review_at)
		vgpu_review_device(steer);
	else
		vgpu_turn_pause(instance, &steer->load, now);
	return 0;
}

void vgpu_steer_gate_show(const struct vgpu_steer_gate *gate,
			  struct vgpu_lease *page)
{
	page->steering = gate->orders;
	if (gate->instance->member)
		page->flags |= VGPU_LEASE_STEERED | vgpu_blind_flags(gate);
}
