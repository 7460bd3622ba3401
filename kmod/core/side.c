// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Side leases. A hand-over takes longer than a light tenant's kernels, so such a
 * tenant takes no turns: it runs beside the holder, and the device fills the gaps
 * of each with the other's work. That lasts while it is within its share.
 *
 * A report for each kernel would cost as much as the kernel, so its gates add up
 * their own time. One that lies gains only what ignoring its lease would gain,
 * and nobody waits for it. Ceilings are kept by our clock, and so by turns.
 */
#include "internal.h"

/* A holder that has been idle for this long is no reason to stand aside. */
#define HOLDER_AWAY_NS (100 * VGPU_MS)
/* A device's own scheduler lets a newcomer in about this soon. */
#define QUICK_DRAIN_NS VGPU_MS

static bool is_light(const struct vgpu_core_tenant *tenant)
{
	const struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next)
		if (gate->wants &&
		    (!gate->light || gate->state > VGPU_GATE_STATE_LEASED))
			return false;
	return tenant->busy_gates || tenant->waiting_gates;
}

bool vgpu_side_suits(const struct vgpu_core_tenant *tenant)
{
	const struct vgpu_core_lane *lane = tenant->lane;

	return lane->policy == VGPU_POLICY_WEIGHTED && !vgpu_capped(tenant) &&
	       lane->now >= vgpu_priority_outranked_until(tenant) &&
	       !vgpu_before(vgpu_class_of(tenant)->vtime, tenant->vtime) &&
	       is_light(tenant);
}

static bool suits_holder(const struct vgpu_core_tenant *tenant)
{
	const struct vgpu_core_lane *lane = tenant->lane;
	const struct vgpu_core_tenant *holder = lane->holder;

	if (!holder || holder == tenant ||
	    holder->limits.priority > tenant->limits.priority)
		return false;
	if (!holder->active && lane->now > holder->idle_since + HOLDER_AWAY_NS)
		return false;
	/* A higher class does better to take the lease, if it gets it soon. */
	return holder->limits.priority == tenant->limits.priority ||
	       holder->drain_ns > QUICK_DRAIN_NS;
}

static void await_reports(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;
	const struct vgpu_core_gate *gate;
	__u64 oldest = lane->now;

	for (gate = tenant->gates; gate; gate = gate->next)
		if (gate->state != VGPU_GATE_STATE_OUTSIDE && gate->wants)
			oldest = vgpu_min(oldest, gate->heard_at);
	vgpu_heap_remove(&lane->sides, &tenant->side_node);
	vgpu_heap_add(&lane->sides, &tenant->side_node,
		      vgpu_max(oldest, tenant->side_since) +
			      VGPU_SILENCE_MAX_NS);
}

void vgpu_side_begin(struct vgpu_core_tenant *tenant)
{
	tenant->side_since = tenant->lane->now;
	tenant->side_clock = tenant->lane->now;
	await_reports(tenant);
	vgpu_gates_publish(tenant);
	vgpu_share_update(tenant);
}

/*
 * It drains in line, charged by the clock. If it fails to, it gets the lease in
 * its turn, and with that a grace and a hang timeout. So when its kernel is stuck
 * behind the holder's, the holder is the first to be late.
 */
static void end_side(struct vgpu_core_tenant *tenant)
{
	vgpu_heap_remove(&tenant->lane->sides, &tenant->side_node);
	vgpu_gates_revoke(tenant);
	vgpu_share_update(tenant);
}

static void charge(struct vgpu_core_tenant *tenant, __u64 ns)
{
	const struct vgpu_core_tenant *holder = tenant->lane->holder;
	bool contended = holder && holder->running && !is_light(holder) &&
			 holder->limits.priority == tenant->limits.priority;

	vgpu_share_charge_side(tenant, ns, contended);
}

void vgpu_side_hear(struct vgpu_core_gate *gate,
		    const struct vgpu_report *report)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	gate->light = report->light;
	gate->heard_at = tenant->lane->now;
	if (vgpu_is_aside(tenant)) {
		charge(tenant, report->busy_us * VGPU_US);
		vgpu_priority_expect(tenant);
	} else if (report->busy_us && gate->state == VGPU_GATE_STATE_REVOKED &&
		   tenant != tenant->lane->holder) {
		/* Another gate's report has ended the side lease. */
		charge(tenant, report->busy_us * VGPU_US);
	}
}

void vgpu_side_review(struct vgpu_core_tenant *tenant)
{
	bool suits = suits_holder(tenant) && vgpu_side_suits(tenant);

	if (!vgpu_is_aside(tenant)) {
		if (suits)
			vgpu_side_begin(tenant);
	} else if (suits) {
		vgpu_gates_publish(tenant);
		vgpu_share_update(tenant);
		await_reports(tenant);
	} else {
		end_side(tenant);
	}
}

void vgpu_side_end_silent(struct vgpu_core_lane *lane)
{
	while (lane->sides.first && lane->sides.first->key <= lane->now) {
		struct vgpu_core_tenant *tenant = vgpu_entry(
			lane->sides.first, struct vgpu_core_tenant, side_node);

		charge(tenant, VGPU_SILENCE_MAX_NS);
		end_side(tenant);
	}
}
