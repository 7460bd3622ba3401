/* SPDX-License-Identifier: GPL-2.0 */
/* A device's core, with the lock, the clock and the timer that it lacks. */
#ifndef VGPU_ARBITER_H
#define VGPU_ARBITER_H

#include <linux/hrtimer.h>
#include <linux/spinlock.h>

#include "../core/core.h"

struct vgpu_arbiter {
	spinlock_t lock; /* the core, with its tenants and gates */
	struct hrtimer timer;
	u64 armed_ns;
	struct vgpu_core core;
};

/* A vGPU's place there. Once retired, it leaves with its last gate. */
struct vgpu_seat {
	spinlock_t lock; /* keeps it with its arbiter; taken before that one's */
	struct vgpu_arbiter *arbiter;
	struct vgpu_core_tenant tenant;
	unsigned int users; /* its gates, and the vGPU until it retires */
	u32 trace_state;
};

void vgpu_arbiter_init(struct vgpu_arbiter *arbiter,
		       const struct vgpu_core_ops *ops,
		       const struct vgpu_core_config *config);
void vgpu_arbiter_uninit(struct vgpu_arbiter *arbiter);
u64 vgpu_arbiter_free_bytes(struct vgpu_arbiter *arbiter);
u32 vgpu_arbiter_free_slices(struct vgpu_arbiter *arbiter);
u32 vgpu_arbiter_available(struct vgpu_arbiter *arbiter,
			   const struct vgpu_limits *limits);

void vgpu_seat_init(struct vgpu_seat *seat, struct vgpu_arbiter *arbiter);
/* Locks whichever arbiter has @seat, and returns the time. */
u64 vgpu_seat_enter(struct vgpu_seat *seat) __acquires(&seat->lock)
	__acquires(&seat->arbiter->lock);
void vgpu_seat_leave(struct vgpu_seat *seat) __releases(&seat->arbiter->lock)
	__releases(&seat->lock);

int vgpu_arbiter_admit(struct vgpu_seat *seat,
		       const struct vgpu_limits *limits);
/* It holds two arbiters' locks, so only one call may run at a time. */
int vgpu_arbiter_move(struct vgpu_seat *seat, struct vgpu_arbiter *to);
void vgpu_arbiter_retire(struct vgpu_seat *seat);
int vgpu_arbiter_set(struct vgpu_seat *seat, const struct vgpu_limits *limits);
int vgpu_arbiter_suspend(struct vgpu_seat *seat, bool suspended);
/* @usage may be NULL. */
void vgpu_arbiter_read(struct vgpu_seat *seat, struct vgpu_limits *limits,
		       struct vgpu_usage *usage);

void vgpu_arbiter_add_gate(struct vgpu_seat *seat, struct vgpu_core_gate *gate);
void vgpu_arbiter_close_gate(struct vgpu_core_gate *gate);
void vgpu_arbiter_remove_gate(struct vgpu_core_gate *gate);
int vgpu_arbiter_report(struct vgpu_core_gate *gate,
			const struct vgpu_report *report);
int vgpu_arbiter_use(struct vgpu_core_gate *gate, const struct vgpu_use *use);
bool vgpu_arbiter_pages_all(struct vgpu_core_gate *gate);
int vgpu_arbiter_charge_memory(struct vgpu_core_gate *gate,
			       enum vgpu_core_memory kind, u64 bytes);
int vgpu_arbiter_uncharge_memory(struct vgpu_core_gate *gate,
				 enum vgpu_core_memory kind, u64 bytes);
u64 vgpu_arbiter_gate_bytes(struct vgpu_core_gate *gate);
u64 vgpu_arbiter_charge_copy(struct vgpu_core_gate *gate, u64 bytes);

#endif
