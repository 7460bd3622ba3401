// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Space vGPUs own disjoint slices. Time vGPUs share the rest, and the one that
 * holds the lease also borrows the slices of idle owners. So a loan concerns one
 * tenant's gates, however many there are. An exclusive device has no time vGPUs
 * beside owners, and there the owners who have work share the loan.
 */
#include "internal.h"

/* An owner that pauses for less than this finds its slices undisturbed. */
#define LEND_AFTER_NS (20 * VGPU_MS)

__u32 vgpu_core_free_slices(const struct vgpu_core *core)
{
	return core->free_slices;
}

/* How many more vGPUs of @slices the slices allow; 0 asks for time vGPUs. */
__u32 vgpu_space_available(const struct vgpu_core *core, __u32 slices)
{
	bool has_time = core->tenants > core->space_tenants;

	if (core->config.exclusive && (slices ? has_time : core->space_tenants))
		return 0;
	if (slices)
		return (__u32)vgpu_excess(core->free_slices, has_time) / slices;
	return core->space_tenants && !core->free_slices ? 0 : ~0U;
}

static void set_owned(struct vgpu_core *core, __u64 owned)
{
	__u64 all = ~0ULL >> (64 - core->config.slices);
	struct vgpu_core_tenant *tenant;

	core->owned = owned;
	core->shared.slices = owned ? all & ~owned : 0;
	for (tenant = core->first; tenant; tenant = tenant->next)
		vgpu_gates_refresh(tenant);
}

/* The other policies promise what does not depend on a neighbour's load. */
static __u64 lendable(const struct vgpu_core_tenant *tenant)
{
	if (tenant->core->config.policy != VGPU_POLICY_WEIGHTED)
		return 0;
	return tenant->own.slices;
}

void vgpu_space_take(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core *core = tenant->core;
	__u32 wanted = tenant->limits.slices;
	__u64 slice = 1ULL << (core->config.slices - 1);

	core->space_tenants++;
	core->free_slices -= wanted;
	for (; wanted; slice >>= 1) {
		if (core->owned & slice)
			continue;
		tenant->own.slices |= slice;
		wanted--;
	}
	core->lent |= lendable(tenant);
	set_owned(core, core->owned | tenant->own.slices);
}

void vgpu_space_give_back(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core *core = tenant->core;

	core->space_tenants--;
	core->free_slices += tenant->limits.slices;
	core->lent &= ~tenant->own.slices;
	set_owned(core, core->owned & ~tenant->own.slices);
}

void vgpu_space_review_loan(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = &tenant->own;
	struct vgpu_core *core = tenant->core;
	__u64 lent = core->lent & ~lane->slices;
	struct vgpu_core_tenant *other;

	if (tenant->active || tenant->late_gates)
		tenant->lend_at = VGPU_CORE_NEVER;
	else if (tenant->lend_at == VGPU_CORE_NEVER)
		tenant->lend_at = lane->now + LEND_AFTER_NS;

	if (tenant->lend_at <= lane->now)
		lent |= lendable(tenant);
	else
		lane->deadline = vgpu_min(lane->deadline, tenant->lend_at);

	if (lent == core->lent)
		return;
	core->lent = lent;
	if (core->shared.holder)
		vgpu_gates_refresh(core->shared.holder);
	if (core->config.exclusive)
		for (other = core->first; other; other = other->next)
			vgpu_gates_refresh(other);
}
