// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An instance is stopped for one of two reasons. It is throttled while it is
 * over its cap, and held while the review finds that another should run in its
 * place.
 */
#include "internal.h"

/* How much waiting for others a capped instance may make up for. */
#define CAP_CREDIT_NS (100 * VGPU_MS)
/* Work that shows late may have run freely for 0.4 s, under a cap of 1%. */
#define CAP_LATE_DEBT_MAX_NS (40 * VGPU_SECOND)
#define CAP_PAUSE_MIN_NS (2 * VGPU_MS)
#define CAP_PAUSE_USUAL_MAX_NS (40 * VGPU_MS)

void vgpu_pause_set_held(struct vgpu_steer_instance *instance, bool held,
			 __u64 now)
{
	if (held == instance->held)
		return;
	instance->held = held;
	if (held)
		instance->held_at = now;
	else
		vgpu_usage_count_wait(&instance->usage,
				      now - instance->held_at);
	vgpu_use_trace(instance,
		       held ? VGPU_EVENT_WAIT_BEGIN : VGPU_EVENT_WAIT_END, now);
}

void vgpu_pause_end_throttle(struct vgpu_steer_instance *instance, __u64 now)
{
	__u64 end = vgpu_min(instance->throttled_until, now);

	if (!instance->throttled_until)
		return;
	instance->usage.throttled_ns += end - instance->throttled_since;
	instance->throttled_since = instance->throttled_until = 0;
	vgpu_use_trace(instance, VGPU_EVENT_THROTTLE_END, end);
}

void vgpu_pause_add_debt(struct vgpu_steer_instance *instance, __u64 ns,
			 __u64 now)
{
	__u64 cap = vgpu_policy_cap(instance->member);
	__u64 clock =
		vgpu_max(instance->cap_clock, vgpu_excess(now, CAP_CREDIT_NS));

	if (ns && cap < VGPU_CAP_WHOLE)
		instance->cap_clock =
			vgpu_min(clock + vgpu_div(ns * VGPU_CAP_WHOLE, cap),
				 now + CAP_LATE_DEBT_MAX_NS);
}

void vgpu_pause_charge_cap(struct vgpu_steer_gate *gate, __u64 ns, __u64 now)
{
	struct vgpu_steer_instance *instance = gate->instance;
	__u64 cap = vgpu_policy_cap(instance->member), clock, period;

	if (cap == VGPU_CAP_WHOLE) {
		instance->cap_clock = now;
		return;
	}
	period = vgpu_div(gate->orders.report_us * VGPU_US * VGPU_CAP_WHOLE,
			  cap);
	period = vgpu_min(period, VGPU_STEER_DEBT_MAX_NS);
	clock = vgpu_max(instance->cap_clock, vgpu_excess(now, CAP_CREDIT_NS));
	clock += vgpu_div(ns * VGPU_CAP_WHOLE, cap);
	instance->cap_clock =
		vgpu_min(clock, vgpu_max(instance->cap_clock,
					 now + VGPU_STEER_DEBT_MAX_NS));
	if (instance->throttled_until || clock < now + CAP_PAUSE_MIN_NS)
		return;

	/*
	 * A debt is paid off over several periods, and not in one long pause.
	 */
	vgpu_pause_set_held(instance, false, now);
	instance->throttled_since = now;
	instance->throttled_until = vgpu_min(
		instance->cap_clock,
		now + vgpu_max(period + period / 2, CAP_PAUSE_USUAL_MAX_NS));
	vgpu_use_trace(instance, VGPU_EVENT_THROTTLE_BEGIN, now);
}
