// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A blind gate's work can start with no call that it hears of. Two such kinds of work
 * would pass its limits.
 *
 * What runs while the gate rests is free until the gate finds it. So all of the
 * instance's gates then stay awake for so long that this comes to the least cap.
 *
 * What runs in a residency that seemed idle shows only in a later figure of the
 * device's, when the gate may have left. So under a cap such a residency of an
 * isolated tenant's is in doubt until then, and pays for load that no charge explains.
 */
#include "internal.h"

#define WARY_PARTS 100
#define WARY_MAX_NS (40 * VGPU_SECOND)
/* A gate that has just woken has always run for a moment, which alarms nobody. */
#define WARY_MIN_NS VGPU_SECOND
/* So often does a resting gate look for work. */
#define LOOK_NS (200 * VGPU_MS)
/* A gate that is asked for the device's figure has read it within so long. */
#define PERIOD_MAX_NS (400 * VGPU_MS)

static void grow_wary(struct vgpu_steer_instance *instance, __u64 ns, __u64 now)
{
	instance->wary_until =
		vgpu_min(vgpu_max(instance->wary_until, now) + WARY_PARTS * ns,
			 now + WARY_MAX_NS);
}

void vgpu_blind_wake(struct vgpu_steer_gate *gate, const struct vgpu_use *use,
		     __u64 now)
{
	gate->doubt = (struct vgpu_steer_doubt){
		.since = now,
		.charged_ns = gate->instance->steer->charged_ns,
	};
	if (use->flags & (VGPU_USE_BLIND | VGPU_USE_RUNG))
		grow_wary(gate->instance, use->idle_ns, now);
}

static __u64 doubted_ns(const struct vgpu_steer_gate *gate)
{
	return gate->doubt.ns + gate->doubt.last_ns + gate->doubt.due_ns;
}

/*
 * Returns what the gate owes, if the device has lately been busy for @permille.
 * Neighbours are charged late too, so they get one more period to explain a load.
 */
static __u64 end_period(struct vgpu_steer_gate *gate, __u64 permille, __u64 now)
{
	struct vgpu_steer_doubt *doubt = &gate->doubt;
	__u64 charged_ns = gate->instance->steer->charged_ns;
	__u64 period_ns = vgpu_min(now - doubt->since, PERIOD_MAX_NS);
	__u64 shown_ns = vgpu_div(period_ns * permille, 1000);
	__u64 new_ns = vgpu_min(charged_ns - doubt->charged_ns, PERIOD_MAX_NS);
	__u64 credit_ns = doubt->credit_ns + new_ns;
	__u64 spare_ns = vgpu_excess(credit_ns, shown_ns);
	__u64 owed_ns = vgpu_excess(doubt->due_ns, spare_ns);
	__u64 open_ns = doubt->ns + doubt->last_ns;
	__u64 due_ns = vgpu_min(vgpu_excess(shown_ns, credit_ns), open_ns);

	*doubt = (struct vgpu_steer_doubt){
		.since = now,
		.last_ns = vgpu_min(doubt->ns, open_ns - due_ns),
		.due_ns = due_ns,
		.charged_ns = charged_ns,
		.last_charged_ns = new_ns,
		.credit_ns = vgpu_min(vgpu_excess(spare_ns, doubt->due_ns),
				      new_ns + doubt->last_charged_ns),
	};
	return owed_ns;
}

__u64 vgpu_blind_settle(struct vgpu_steer_gate *gate,
			const struct vgpu_use *use, __u64 used, __u64 now)
{
	struct vgpu_steer_instance *instance = gate->instance;
	struct vgpu_steer_doubt *doubt = &gate->doubt;

	instance->steer->charged_ns += used + use->switch_ns;
	gate->blind = use->flags & (VGPU_USE_BLIND | VGPU_USE_RUNG);
	if ((use->flags & VGPU_USE_RUNG) &&
	    vgpu_policy_cap(instance->member) < VGPU_CAP_WHOLE)
		doubt->ns = vgpu_min(
			doubt->ns +
				vgpu_excess(use->run_ns + use->idle_ns, used),
			PERIOD_MAX_NS);
	if (use->flags & VGPU_USE_FRESH)
		return end_period(gate, use->busy_permille, now);
	if (now > doubt->since + PERIOD_MAX_NS)
		return end_period(gate, 0, now);
	return 0;
}

__u64 vgpu_blind_close(struct vgpu_steer_gate *gate, __u64 now)
{
	__u64 ns = gate->meter.awake ? doubted_ns(gate) : 0;

	if (gate->blind && !gate->meter.awake)
		grow_wary(gate->instance, LOOK_NS, now);
	gate->blind = false;
	gate->doubt = (struct vgpu_steer_doubt){ 0 };
	return ns;
}

__u32 vgpu_blind_flags(const struct vgpu_steer_gate *gate)
{
	const struct vgpu_steer_instance *instance = gate->instance;
	__u32 flags = doubted_ns(gate) ? VGPU_LEASE_WANTS_LOAD : 0;

	if (gate->blind &&
	    instance->wary_until > instance->steer->now + WARY_MIN_NS)
		flags |= VGPU_LEASE_WARY;
	return flags;
}
