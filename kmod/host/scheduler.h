/* SPDX-License-Identifier: GPL-2.0 */
/* A device's core, with the lock, the clock and the timer that it lacks. */
#ifndef VGPU_SCHEDULER_H
#define VGPU_SCHEDULER_H

#include <linux/hrtimer.h>
#include <linux/spinlock.h>

#include "../core/core.h"

struct vgpu_instance;

struct vgpu_scheduler {
	spinlock_t lock; /* the core, with its instances and gates */
	struct hrtimer timer;
	u64 armed_ns;
	struct vgpu_core core;
};

void vgpu_scheduler_init(struct vgpu_scheduler *scheduler,
			 const struct vgpu_core_ops *ops,
			 const struct vgpu_core_config *config);
void vgpu_scheduler_uninit(struct vgpu_scheduler *scheduler);
u64 vgpu_scheduler_free_bytes(struct vgpu_scheduler *scheduler);
u32 vgpu_scheduler_free_slices(struct vgpu_scheduler *scheduler);
u32 vgpu_scheduler_available(struct vgpu_scheduler *scheduler,
			     const struct vgpu_limits *limits);

/* Locks whichever scheduler has @instance, and returns the time. */
u64 vgpu_scheduler_lock(struct vgpu_instance *instance)
	__acquires(&instance->move_lock) __acquires(&instance->scheduler->lock);
void vgpu_scheduler_unlock(struct vgpu_instance *instance)
	__releases(&instance->scheduler->lock) __releases(&instance->move_lock);

int vgpu_scheduler_admit(struct vgpu_instance *instance,
			 const struct vgpu_limits *limits);
/* It holds two schedulers' locks, so only one call may run at a time. */
int vgpu_scheduler_move(struct vgpu_instance *instance,
			struct vgpu_scheduler *to);
/* It leaves the core with its last gate. */
void vgpu_scheduler_retire(struct vgpu_instance *instance);
int vgpu_scheduler_set(struct vgpu_instance *instance,
		       const struct vgpu_limits *limits);
int vgpu_scheduler_suspend(struct vgpu_instance *instance, bool suspended);
/* @usage may be NULL, and then the device's lock is not taken. */
void vgpu_scheduler_read(struct vgpu_instance *instance,
			 struct vgpu_limits *limits, struct vgpu_usage *usage);

void vgpu_scheduler_add_gate(struct vgpu_instance *instance,
			     struct vgpu_core_gate *gate);
void vgpu_scheduler_close_gate(struct vgpu_core_gate *gate);
void vgpu_scheduler_remove_gate(struct vgpu_core_gate *gate);

/*
 * A tenant can cause the calls below as often as it likes, so their time under
 * the device's lock comes out of its vGPU's ration. This is how long its next
 * request must wait.
 */
u64 vgpu_scheduler_ration_wait(const struct vgpu_instance *instance);
void vgpu_scheduler_read_as_tenant(struct vgpu_instance *instance,
				   struct vgpu_usage *usage);
int vgpu_scheduler_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report);
int vgpu_scheduler_use(struct vgpu_core_gate *gate, const struct vgpu_use *use);
/* @cmd is the ioctl that asks for it. */
int vgpu_scheduler_charge_memory(struct vgpu_core_gate *gate, bool is_direct,
				 unsigned int cmd, u64 bytes);
int vgpu_scheduler_uncharge_memory(struct vgpu_core_gate *gate,
				   enum vgpu_core_memory kind, u64 bytes);
u64 vgpu_scheduler_gate_bytes(struct vgpu_core_gate *gate);
enum vgpu_obstacle vgpu_scheduler_gate_obstacle(struct vgpu_core_gate *gate);
u64 vgpu_scheduler_charge_copy(struct vgpu_core_gate *gate, u64 bytes);
int vgpu_scheduler_skip_metering(struct vgpu_core_gate *gate);

#endif
