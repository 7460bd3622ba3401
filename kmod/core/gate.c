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
	return gate->tenant->core->demand_clock - gate->tenant->sole_demand_ns;
}

static void start_hang_timeout(struct vgpu_core_gate *gate)
{
	gate->hangs_at =
		hang_clock(gate) + gate->tenant->core->config.hang_ms * VGPU_MS;
}

static void watch_for_hang(struct vgpu_core_gate *gate)
{
	struct vgpu_core *core = gate->tenant->core;
	__u64 left = vgpu_excess(gate->hangs_at, hang_clock(gate));

	vgpu_heap_remove(&core->hangs, &gate->hang_node);
	if (gate->state == VGPU_GATE_STATE_LATE && gate->wants)
		vgpu_heap_add(&core->hangs, &gate->hang_node,
			      core->demand_clock + vgpu_max(left, VGPU_MS));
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

/* Writes the gate's page, if anything on it has changed. */
static void publish(struct vgpu_core_gate *gate)
{
	struct vgpu_core *core = gate->tenant->core;
	struct vgpu_lease lease = { .revoked = gate->page.revoked };

	if (gate->tenant->limits.bandwidth)
		lease.flags |= VGPU_LEASE_METER_COPIES;
	if (gate->state == VGPU_GATE_STATE_LEASED) {
		lease.generation = gate->generation;
		lease.inflight_us = core->inflight_us;
		if (core->open_ended)
			lease.flags |= VGPU_LEASE_OPEN_ENDED;
	} else if (gate->state != VGPU_GATE_STATE_OUTSIDE) {
		lease.revoked = gate->generation;
	}

	if (lease.generation == gate->page.generation &&
	    lease.inflight_us == gate->page.inflight_us &&
	    lease.flags == gate->page.flags)
		return;
	gate->page = lease;
	core->ops->publish(gate, &gate->page);
}

/* Updates every page. If @tenant holds the lease, gates that wait enter it. */
void vgpu_gates_publish(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core *core = tenant->core;
	bool open = tenant == core->holder && !core->grace_until;
	struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next) {
		if (open && gate->wants &&
		    gate->state == VGPU_GATE_STATE_OUTSIDE) {
			gate->generation = ++core->generation;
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

	for (gate = tenant->gates; gate; gate = gate->next)
		revoke(gate);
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
}

void vgpu_gates_check_hangs(struct vgpu_core *core)
{
	while (core->hangs.first &&
	       core->hangs.first->key <= core->demand_clock) {
		struct vgpu_core_gate *gate = vgpu_entry(
			core->hangs.first, struct vgpu_core_gate, hang_node);
		bool hung = hang_clock(gate) >= gate->hangs_at;

		/* The mediator may spare it, as it does a stopped process. */
		if (hung)
			start_hang_timeout(gate);
		watch_for_hang(gate);
		if (hung) {
			vgpu_trace(gate->tenant, VGPU_EVENT_HANG);
			core->ops->hung(gate);
		}
	}
}

void vgpu_core_gate_add(struct vgpu_core_tenant *tenant,
			struct vgpu_core_gate *gate, __u64 now)
{
	*gate = (struct vgpu_core_gate){
		.tenant = tenant,
		.next = tenant->gates,
		.link = &tenant->gates,
	};
	if (gate->next)
		gate->next->link = &gate->next;
	tenant->gates = gate;
	publish(gate);
}

void vgpu_core_gate_close(struct vgpu_core_gate *gate, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	vgpu_sched_advance(tenant->core, now);
	gate->closed = true;
	revoke(gate);
	if (gate->state == VGPU_GATE_STATE_OUTSIDE)
		set_state(gate, VGPU_GATE_STATE_OUTSIDE, false);
	gate->copy_until = 0;
	vgpu_bandwidth_forgive(tenant);
	vgpu_share_update(tenant);
	vgpu_sched_decide(tenant->core);
}

void vgpu_core_gate_remove(struct vgpu_core_gate *gate, __u64 now)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	vgpu_sched_advance(tenant->core, now);
	vgpu_core_uncharge_memory(gate, gate->memory_bytes);
	set_state(gate, VGPU_GATE_STATE_OUTSIDE, false);
	*gate->link = gate->next;
	if (gate->next)
		gate->next->link = gate->link;
	vgpu_bandwidth_forgive(tenant);
	vgpu_share_update(tenant);
	vgpu_sched_decide(tenant->core);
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
	bool wants, left;

	if (report->flags || report->report > VGPU_GATE_DRAINED_WANT)
		return -EINVAL;
	wants = report->report == VGPU_GATE_WANT ||
		report->report == VGPU_GATE_DRAINED_WANT;
	left = report->generation == gate->generation &&
	       (report->report == VGPU_GATE_DRAINED ||
		report->report == VGPU_GATE_DRAINED_WANT);

	vgpu_sched_advance(tenant->core, now);
	vgpu_bandwidth_count(tenant, report->copied_bytes);
	if (gate->closed && (left || gate->state == VGPU_GATE_STATE_OUTSIDE))
		wants = false;
	if (gate->state == VGPU_GATE_STATE_LATE && wants && !gate->wants &&
	    !left)
		resume(gate);
	set_state(gate, left ? VGPU_GATE_STATE_OUTSIDE : gate->state, wants);
	vgpu_share_update(tenant);
	vgpu_sched_decide(tenant->core);
	publish(gate);
	return 0;
}
