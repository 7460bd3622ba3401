// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Taking a suspended tenant to another device. */
#include "internal.h"

static int check_move(const struct vgpu_core_tenant *tenant,
		      const struct vgpu_core *to)
{
	bool at_rest = tenant != tenant->lane->holder;
	const struct vgpu_core_gate *gate;

	for (gate = tenant->gates; gate; gate = gate->next) {
		if (!gate->follows_moves && !gate->closed)
			return -EOPNOTSUPP;
		at_rest &= tenant->usage.suspended && !gate->closed &&
			   gate->place == VGPU_PLACE_HOST &&
			   gate->state == VGPU_GATE_STATE_OUTSIDE;
	}
	/* It may hold more than a quota that has been lowered. */
	if (!vgpu_core_available(to, &tenant->limits) ||
	    tenant->reserved_bytes > vgpu_min(vgpu_core_free_bytes(to),
					      to->config.memory_bytes) ||
	    !vgpu_paging_may_leave(to, tenant->tally.buffer_bytes) ||
	    !vgpu_paging_admits(to, 0, tenant->tally.fixed_bytes,
				tenant->tally.buffer_bytes))
		return -ENOSPC;
	return at_rest ? 0 : -EBUSY;
}

int vgpu_core_tenant_move(struct vgpu_core_tenant *tenant, struct vgpu_core *to,
			  __u64 now)
{
	struct vgpu_core_gate *gate, *gates = tenant->gates;
	__u64 generation = tenant->lane->generation;
	struct vgpu_core *from = tenant->core;
	int open_gates = tenant->open_gates;
	struct vgpu_usage usage = tenant->usage;
	int err = check_move(tenant, to);

	if (err)
		return err;
	vgpu_sched_advance(tenant->lane, now);
	for (gate = gates; gate; gate = gate->next) {
		vgpu_steer_drop_gate(gate, now);
		vgpu_paging_begin(gate);
	}
	vgpu_pool_of(tenant)->open_tenants -= !!open_gates;
	vgpu_device_decide(tenant->lane);
	vgpu_core_tenant_remove(tenant, now);
	vgpu_paging_follow_use(from, now);

	/* Neither call can fail, after the check. The second counts its use. */
	vgpu_core_tenant_add(to, tenant, &tenant->limits, now);
	tenant->usage = usage;
	vgpu_core_tenant_set(tenant, &tenant->limits, now);
	tenant->gates = gates;
	tenant->open_gates = open_gates;
	vgpu_pool_of(tenant)->open_tenants += !!open_gates;
	/* A gate takes no lease that is numbered below one that it has left. */
	tenant->lane->generation =
		vgpu_max(tenant->lane->generation, generation);
	for (gate = gates; gate; gate = gate->next) {
		gate->room_bytes =
			vgpu_min(gate->room_bytes, vgpu_paging_free_bytes(to));
		gate->moved = true;
		vgpu_paging_end(gate, now);
	}
	vgpu_device_decide(tenant->lane);
	vgpu_paging_follow_use(to, now);
	return 0;
}
