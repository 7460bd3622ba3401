// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A tenant's lease as each of its gates sees it. Every grant to a gate has a
 * generation of its own, so a gate that has left the lease can enter it again,
 * and a report that crossed a newer grant is never taken for its answer.
 */
#include "internal.h"

static void count(struct vgpu_core_gate *gate, int step)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	switch (gate->state) {
	case VGPU_GATE_STATE_OUTSIDE:
		tenant->waiting_gates += gate->wants ? step : 0;
		break;
	case VGPU_GATE_STATE_LEASED:
	case VGPU_GATE_STATE_REVOKED:
		tenant->leased_gates += step;
		tenant->busy_gates += gate->wants ? step : 0;
		break;
	case VGPU_GATE_STATE_LATE:
		tenant->late_gates += gate->wants ? step : 0;
		break;
	}
}

/* Runs only while a tenant other than the gate's has work for the device. */
static __u64 hang_clock(const struct vgpu_core_gate *gate)
{
	return gate->tenant->lane->demand_clock - gate->tenant->sole_demand_ns;
}

static void start_hang_timeout(struct vgpu_core_gate *gate)
{
	gate->hangs_at =
		hang_clock(gate) + gate->tenant->core->config.hang_ms * VGPU_MS;
}

static void watch_for_hang(struct vgpu_core_gate *gate)
{
	struct vgpu_core_lane *lane = gate->tenant->lane;
	__u64 left = vgpu_excess(gate->hangs_at, hang_clock(gate));

	vgpu_heap_remove(&lane->hangs, &gate->hang_node);
	if (gate->state == VGPU_GATE_STATE_LATE && gate->wants)
		vgpu_heap_add(&lane->hangs, &gate->hang_node,
			      lane->demand_clock + vgpu_max(left, VGPU_MS));
}

static void set_state(struct vgpu_core_gate *gate,
		      enum vgpu_core_gate_state state, bool wants)
{
	if (state == gate->state && wants == gate->wants)
		return;
	count(gate, -1);
	gate->state = state;
	gate->wants = wants;
	count(gate, 1);
	watch_for_hang(gate);
}

/* Work that outlasts its lease keeps no borrowed slice. */
static __u64 slices_of(const struct vgpu_core_gate *gate)
{
	const struct vgpu_core_tenant *tenant = gate->tenant;
	bool borrows =
		tenant == tenant->lane->holder &&
		(!tenant->limits.slices || tenant->core->config.exclusive) &&
		(gate->state == VGPU_GATE_STATE_LEASED ||
		 gate->state == VGPU_GATE_STATE_REVOKED);

	return tenant->lane->slices | (borrows ? tenant->core->lent : 0);
}

static bool same_steering(const struct vgpu_steering *a,
			  const struct vgpu_steering *b)
{
	return a->turn_us == b->turn_us && a->report_us == b->report_us &&
	       a->pauses == b->pauses;
}

/* Writes the gate's page, if anything on it has changed. */
static void publish(struct vgpu_core_gate *gate)
{
	struct vgpu_core_lane *lane = gate->tenant->lane;
	struct vgpu_lease lease = { .slices = slices_of(gate),
				    .revoked = gate->page.revoked,
				    .paging = gate->order,
				    .steering = gate->meter.orders,
				    .bandwidth =
					    gate->tenant->limits.bandwidth };

	if (vgpu_is_steered(gate->tenant))
		lease.flags |= VGPU_LEASE_STEERED;
	if (gate->tenant->usage.suspended)
		lease.flags |= VGPU_LEASE_SUSPENDED;
	if (lane->core->shows_crowded && gate->order)
		lease.flags |= VGPU_LEASE_CROWDED;
	if (gate->parked)
		lease.flags |= VGPU_LEASE_PARKED;
	if (lane->core->config.page_all)
		lease.flags |= VGPU_LEASE_PAGE_ALL;
	if (gate->tenant->limits.bandwidth)
		lease.flags |= VGPU_LEASE_METER_COPIES;
	if (gate->state == VGPU_GATE_STATE_LEASED) {
		lease.generation = gate->generation;
		vgpu_sched_show_terms(gate->tenant, &lease);
	} else if (gate->state != VGPU_GATE_STATE_OUTSIDE) {
		lease.revoked = gate->generation;
	}

	if (lease.generation == gate->page.generation &&
	    lease.slices == gate->page.slices &&
	    lease.inflight_us == gate->page.inflight_us &&
	    lease.flags == gate->page.flags &&
	    lease.paging == gate->page.paging &&
	    lease.bandwidth == gate->page.bandwidth &&
	    same_steering(&lease.steering, &gate->page.steering))
		return;
	gate->page = lease;
	lane->core->ops->publish(gate, &gate->page);
}

void vgpu_gates_refresh(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next)
		publish(gate);
}

/* Updates every page. If @tenant has a lease, gates that wait enter it. */
void vgpu_gates_publish(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;
	bool open = vgpu_is_aside(tenant) ||
		    (tenant == lane->holder && !lane->grace_until);
	struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next) {
		if (open && gate->wants &&
		    gate->state == VGPU_GATE_STATE_OUTSIDE) {
			gate->generation = ++lane->generation;
			gate->resumed = false;
			set_state(gate, VGPU_GATE_STATE_LEASED, true);
		}
		publish(gate);
	}
}

static void revoke(struct vgpu_core_gate *gate)
{
	if (gate->state != VGPU_GATE_STATE_LEASED)
		return;
	start_hang_timeout(gate);
	set_state(gate, VGPU_GATE_STATE_REVOKED, gate->wants);
	publish(gate);
}

void vgpu_gates_revoke(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next) {
		/* Until now it may have been stuck behind another's work. */
		if (gate->state == VGPU_GATE_STATE_REVOKED && !gate->closed &&
		    !gate->parked)
			start_hang_timeout(gate);
		revoke(gate);
	}
}

void vgpu_gate_park(struct vgpu_core_gate *gate, bool parked, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	if (parked != gate->parked) {
		vgpu_sched_advance(tenant->lane, now);
		gate->parked = parked;
		if (parked)
			revoke(gate);
		if (gate->state == VGPU_GATE_STATE_OUTSIDE)
			set_state(gate, VGPU_GATE_STATE_OUTSIDE,
				  gate->asks && !parked && !gate->closed);
		vgpu_share_update(tenant);
		vgpu_device_decide(tenant->lane);
	}
	publish(gate);
}

/* The grace is over: stops waiting for the gates that have not answered. */
void vgpu_gates_abandon(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_gate *gate;

	if (tenant->busy_gates)
		vgpu_share_start_overrun(tenant);
	for (gate = tenant->gates; gate; gate = gate->next)
		if (gate->state == VGPU_GATE_STATE_REVOKED)
			set_state(gate, VGPU_GATE_STATE_LATE, gate->wants);
	vgpu_gates_refresh(tenant);
}

void vgpu_gates_check_hangs(struct vgpu_core_lane *lane)
{
	while (lane->hangs.first &&
	       lane->hangs.first->key <= lane->demand_clock) {
		struct vgpu_core_gate *gate = vgpu_entry(
			lane->hangs.first, struct vgpu_core_gate, hang_node);
		bool hung = hang_clock(gate) >= gate->hangs_at;

		/* The mediator may spare it, as it does a stopped process. */
		if (hung)
			start_hang_timeout(gate);
		watch_for_hang(gate);
		if (hung) {
			vgpu_trace(gate->tenant, VGPU_EVENT_HANG);
			lane->core->ops->hung(gate);
		}
	}
}

static void count_open(struct vgpu_core_tenant *tenant, int step)
{
	vgpu_pool_of(tenant)->open_tenants -= !!tenant->open_gates;
	tenant->open_gates += step;
	vgpu_pool_of(tenant)->open_tenants += !!tenant->open_gates;
}

static void mark_closed(struct vgpu_core_gate *gate, __u64 now)
{
	if (gate->closed)
		return;
	count_open(gate->tenant, -1);
	vgpu_steer_drop_gate(gate, now);
	vgpu_paging_close(gate, now);
}

void vgpu_core_gate_add(struct vgpu_core_tenant *tenant,
			struct vgpu_core_gate *gate, __u64 now)
{
	vgpu_sched_advance(tenant->lane, now);
	*gate = (struct vgpu_core_gate){
		.tenant = tenant,
		.next = tenant->gates,
		.link = &tenant->gates,
		.parked = tenant->usage.suspended,
	};
	if (gate->next)
		gate->next->link = &gate->next;
	tenant->gates = gate;
	count_open(tenant, 1);
	publish(gate);
	vgpu_device_decide(tenant->lane);
}

void vgpu_core_gate_close(struct vgpu_core_gate *gate, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	vgpu_sched_advance(tenant->lane, now);
	mark_closed(gate, now);
	revoke(gate);
	if (gate->state == VGPU_GATE_STATE_OUTSIDE)
		set_state(gate, VGPU_GATE_STATE_OUTSIDE, false);
	gate->copy_until = 0;
	vgpu_bandwidth_forgive(tenant);
	vgpu_share_update(tenant);
	vgpu_device_decide(tenant->lane);
	vgpu_swap_review(tenant->core, now);
}

void vgpu_core_gate_remove(struct vgpu_core_gate *gate, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	vgpu_sched_advance(tenant->lane, now);
	mark_closed(gate, now);
	set_state(gate, VGPU_GATE_STATE_OUTSIDE, false);
	vgpu_share_update(tenant);
	vgpu_core_uncharge_memory(gate, VGPU_MEMORY_BUFFER, gate->buffer_bytes,
				  now);
	vgpu_core_uncharge_memory(gate, VGPU_MEMORY_FIXED, gate->memory_bytes,
				  now);
	*gate->link = gate->next;
	if (gate->next)
		gate->next->link = gate->link;
	vgpu_bandwidth_forgive(tenant);
	vgpu_share_update(tenant);
	vgpu_device_decide(tenant->lane);
}

/* It was thought idle, and had gone back to work before the revoke. */
static void resume(struct vgpu_core_gate *gate)
{
	vgpu_share_start_overrun(gate->tenant);
	/* Only once, or it could put the timeout off for good. */
	if (!gate->resumed)
		start_hang_timeout(gate);
	gate->resumed = true;
}

int vgpu_core_gate_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;
	bool asks, wants, left;

	if (report->flags || report->report > VGPU_GATE_PAGING_FAILED)
		return -EINVAL;
	if (report->report >= VGPU_GATE_PAGED) {
		vgpu_bandwidth_count(tenant, report->copied_bytes);
		vgpu_paging_answer(gate, report, now);
		return 0;
	}
	asks = report->report == VGPU_GATE_WANT ||
	       report->report == VGPU_GATE_DRAINED_WANT;
	wants = asks;
	left = report->generation == gate->generation &&
	       (report->report == VGPU_GATE_DRAINED ||
		report->report == VGPU_GATE_DRAINED_WANT);

	vgpu_sched_advance(tenant->lane, now);
	vgpu_bandwidth_count(tenant, report->copied_bytes);
	/* The time that its kernels took is no part of the cost of a move. */
	if (left && gate->state != VGPU_GATE_STATE_OUTSIDE)
		gate->ordered_at = now;
	if ((gate->closed || gate->parked) &&
	    (left || gate->state == VGPU_GATE_STATE_OUTSIDE))
		wants = false;
	if (gate->state == VGPU_GATE_STATE_LATE && wants && !gate->wants &&
	    !left)
		resume(gate);
	vgpu_side_hear(gate, report);
	set_state(gate, left ? VGPU_GATE_STATE_OUTSIDE : gate->state, wants);
	vgpu_share_update(tenant);
	vgpu_side_review(tenant);
	vgpu_device_decide(tenant->lane);
	publish(gate);
	vgpu_paging_ask(gate, asks, now);
	return 0;
}
