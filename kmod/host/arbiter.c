// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "arbiter.h"

/* Returns the time, read under the lock so that it never runs backwards. */
static u64 arbiter_enter(struct vgpu_arbiter *arbiter)
	__acquires(&arbiter->lock)
{
	spin_lock_bh(&arbiter->lock);
	return ktime_get_ns();
}

/*
 * The timer is only ever moved earlier. A tick that comes too soon is harmless,
 * and costs less than programming the timer at each report.
 */
static void arbiter_arm_locked(struct vgpu_arbiter *arbiter)
{
	u64 deadline = vgpu_core_deadline(&arbiter->core);

	if (deadline < arbiter->armed_ns) {
		arbiter->armed_ns = deadline;
		hrtimer_start(&arbiter->timer, min_t(u64, deadline, KTIME_MAX),
			      HRTIMER_MODE_ABS_SOFT);
	}
}

static void arbiter_leave(struct vgpu_arbiter *arbiter)
	__releases(&arbiter->lock)
{
	arbiter_arm_locked(arbiter);
	spin_unlock_bh(&arbiter->lock);
}

static enum hrtimer_restart arbiter_tick(struct hrtimer *timer)
{
	struct vgpu_arbiter *arbiter =
		container_of(timer, struct vgpu_arbiter, timer);
	u64 now = arbiter_enter(arbiter);

	arbiter->armed_ns = VGPU_CORE_NEVER;
	vgpu_core_tick(&arbiter->core, now);
	arbiter_leave(arbiter);
	return HRTIMER_NORESTART;
}

void vgpu_arbiter_init(struct vgpu_arbiter *arbiter,
		       const struct vgpu_core_ops *ops,
		       const struct vgpu_core_config *config)
{
	spin_lock_init(&arbiter->lock);
	hrtimer_setup(&arbiter->timer, arbiter_tick, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_SOFT);
	arbiter->armed_ns = VGPU_CORE_NEVER;
	vgpu_core_init(&arbiter->core, ops, config);
}

void vgpu_arbiter_uninit(struct vgpu_arbiter *arbiter)
{
	hrtimer_cancel(&arbiter->timer);
}

u64 vgpu_arbiter_free_bytes(struct vgpu_arbiter *arbiter)
{
	u64 bytes;

	arbiter_enter(arbiter);
	bytes = vgpu_core_free_bytes(&arbiter->core);
	arbiter_leave(arbiter);
	return bytes;
}

u32 vgpu_arbiter_free_slices(struct vgpu_arbiter *arbiter)
{
	u32 count;

	arbiter_enter(arbiter);
	count = vgpu_core_free_slices(&arbiter->core);
	arbiter_leave(arbiter);
	return count;
}

u32 vgpu_arbiter_available(struct vgpu_arbiter *arbiter,
			   const struct vgpu_limits *limits)
{
	u32 count;

	arbiter_enter(arbiter);
	count = vgpu_core_available(&arbiter->core, limits);
	arbiter_leave(arbiter);
	return count;
}

void vgpu_seat_init(struct vgpu_seat *seat, struct vgpu_arbiter *arbiter)
{
	spin_lock_init(&seat->lock);
	seat->arbiter = arbiter;
	seat->users = 1;
}

u64 vgpu_seat_enter(struct vgpu_seat *seat) __acquires(&seat->lock)
	__acquires(&seat->arbiter->lock)
{
	spin_lock_bh(&seat->lock);
	return arbiter_enter(seat->arbiter);
}

void vgpu_seat_leave(struct vgpu_seat *seat) __releases(&seat->arbiter->lock)
	__releases(&seat->lock)
{
	arbiter_leave(seat->arbiter);
	spin_unlock_bh(&seat->lock);
}

int vgpu_arbiter_admit(struct vgpu_seat *seat, const struct vgpu_limits *limits)
{
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_tenant_add(&seat->arbiter->core, &seat->tenant,
				       limits, now);

	vgpu_seat_leave(seat);
	return err;
}

int vgpu_arbiter_move(struct vgpu_seat *seat, struct vgpu_arbiter *to)
{
	struct vgpu_arbiter *from = seat->arbiter;
	int err;

	vgpu_seat_enter(seat);
	spin_lock_nested(&to->lock, SINGLE_DEPTH_NESTING);
	seat->arbiter = to;
	err = vgpu_core_tenant_move(&seat->tenant, &to->core, ktime_get_ns());
	if (err)
		seat->arbiter = from;
	arbiter_arm_locked(to);
	spin_unlock(&to->lock);
	arbiter_leave(from);
	spin_unlock_bh(&seat->lock);
	return err;
}

static void arbiter_put_seat_locked(struct vgpu_seat *seat, u64 now)
{
	lockdep_assert_held(&seat->arbiter->lock);
	if (!--seat->users)
		vgpu_core_tenant_remove(&seat->tenant, now);
}

void vgpu_arbiter_retire(struct vgpu_seat *seat)
{
	u64 now = vgpu_seat_enter(seat);

	vgpu_core_tenant_retire(&seat->tenant);
	arbiter_put_seat_locked(seat, now);
	vgpu_seat_leave(seat);
}

int vgpu_arbiter_set(struct vgpu_seat *seat, const struct vgpu_limits *limits)
{
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_tenant_set(&seat->tenant, limits, now);

	vgpu_seat_leave(seat);
	return err;
}

int vgpu_arbiter_suspend(struct vgpu_seat *seat, bool suspended)
{
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_tenant_suspend(&seat->tenant, suspended, now);

	vgpu_seat_leave(seat);
	return err;
}

void vgpu_arbiter_read(struct vgpu_seat *seat, struct vgpu_limits *limits,
		       struct vgpu_usage *usage)
{
	u64 now = vgpu_seat_enter(seat);

	*limits = seat->tenant.limits;
	if (usage)
		vgpu_core_tenant_usage(&seat->tenant, now, usage);
	vgpu_seat_leave(seat);
}

void vgpu_arbiter_add_gate(struct vgpu_seat *seat, struct vgpu_core_gate *gate)
{
	u64 now = vgpu_seat_enter(seat);

	seat->users++;
	vgpu_core_gate_add(&seat->tenant, gate, now);
	vgpu_seat_leave(seat);
}

/* A gate's tenant is fixed from the time that it is added. */
static struct vgpu_seat *arbiter_seat_of(const struct vgpu_core_gate *gate)
{
	return container_of(gate->tenant, struct vgpu_seat, tenant);
}

void vgpu_arbiter_close_gate(struct vgpu_core_gate *gate)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);

	vgpu_core_gate_close(gate, now);
	vgpu_seat_leave(seat);
}

void vgpu_arbiter_remove_gate(struct vgpu_core_gate *gate)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);

	vgpu_core_gate_remove(gate, now);
	arbiter_put_seat_locked(seat, now);
	vgpu_seat_leave(seat);
}

int vgpu_arbiter_report(struct vgpu_core_gate *gate,
			const struct vgpu_report *report)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_gate_report(gate, report, now);

	vgpu_seat_leave(seat);
	return err;
}

int vgpu_arbiter_use(struct vgpu_core_gate *gate, const struct vgpu_use *use)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_gate_use(gate, use, now);

	vgpu_seat_leave(seat);
	return err;
}

bool vgpu_arbiter_pages_all(struct vgpu_core_gate *gate)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	bool pages_all;

	vgpu_seat_enter(seat);
	pages_all = gate->tenant->core->config.page_all;
	vgpu_seat_leave(seat);
	return pages_all;
}

int vgpu_arbiter_charge_memory(struct vgpu_core_gate *gate,
			       enum vgpu_core_memory kind, u64 bytes)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_charge_memory(gate, kind, bytes, now);

	vgpu_seat_leave(seat);
	return err;
}

int vgpu_arbiter_uncharge_memory(struct vgpu_core_gate *gate,
				 enum vgpu_core_memory kind, u64 bytes)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);
	int err = vgpu_core_uncharge_memory(gate, kind, bytes, now);

	vgpu_seat_leave(seat);
	return err;
}

u64 vgpu_arbiter_gate_bytes(struct vgpu_core_gate *gate)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 bytes;

	vgpu_seat_enter(seat);
	bytes = gate->memory_bytes;
	vgpu_seat_leave(seat);
	return bytes;
}

u64 vgpu_arbiter_charge_copy(struct vgpu_core_gate *gate, u64 bytes)
{
	struct vgpu_seat *seat = arbiter_seat_of(gate);
	u64 now = vgpu_seat_enter(seat);
	u64 delay_ns = vgpu_core_charge_copy(gate, bytes, now);

	vgpu_seat_leave(seat);
	return delay_ns;
}
