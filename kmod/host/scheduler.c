// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "../core/channel/channel.h"
#include "instance.h"
#include "scheduler.h"

/* Returns the time, read under the lock so that it never runs backwards. */
static u64 scheduler_enter(struct vgpu_scheduler *scheduler)
	__acquires(&scheduler->lock)
{
	spin_lock_bh(&scheduler->lock);
	return ktime_get_ns();
}

/*
 * The timer is only ever moved earlier. A tick that comes too soon is harmless,
 * and costs less than programming the timer at each report.
 */
static void scheduler_arm_locked(struct vgpu_scheduler *scheduler)
{
	u64 deadline = vgpu_core_deadline(&scheduler->core);

	if (deadline < scheduler->armed_ns) {
		scheduler->armed_ns = deadline;
		hrtimer_start(&scheduler->timer,
			      min_t(u64, deadline, KTIME_MAX),
			      HRTIMER_MODE_ABS_SOFT);
	}
}

static void scheduler_leave(struct vgpu_scheduler *scheduler)
	__releases(&scheduler->lock)
{
	scheduler_arm_locked(scheduler);
	spin_unlock_bh(&scheduler->lock);
}

static enum hrtimer_restart scheduler_timer_fn(struct hrtimer *timer)
{
	struct vgpu_scheduler *scheduler =
		container_of(timer, struct vgpu_scheduler, timer);
	u64 now = scheduler_enter(scheduler);

	scheduler->armed_ns = VGPU_CORE_NEVER;
	vgpu_core_tick(&scheduler->core, now);
	scheduler_leave(scheduler);
	return HRTIMER_NORESTART;
}

void vgpu_scheduler_init(struct vgpu_scheduler *scheduler,
			 const struct vgpu_core_ops *ops,
			 const struct vgpu_core_config *config)
{
	spin_lock_init(&scheduler->lock);
	hrtimer_setup(&scheduler->timer, scheduler_timer_fn, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_SOFT);
	scheduler->armed_ns = VGPU_CORE_NEVER;
	vgpu_core_init(&scheduler->core, ops, config);
}

void vgpu_scheduler_uninit(struct vgpu_scheduler *scheduler)
{
	hrtimer_cancel(&scheduler->timer);
}

u64 vgpu_scheduler_free_bytes(struct vgpu_scheduler *scheduler)
{
	u64 bytes;

	scheduler_enter(scheduler);
	bytes = vgpu_core_free_bytes(&scheduler->core);
	scheduler_leave(scheduler);
	return bytes;
}

u32 vgpu_scheduler_free_slices(struct vgpu_scheduler *scheduler)
{
	u32 count;

	scheduler_enter(scheduler);
	count = vgpu_core_free_slices(&scheduler->core);
	scheduler_leave(scheduler);
	return count;
}

u32 vgpu_scheduler_available(struct vgpu_scheduler *scheduler,
			     const struct vgpu_limits *limits)
{
	u32 count;

	scheduler_enter(scheduler);
	count = vgpu_core_available(&scheduler->core, limits);
	scheduler_leave(scheduler);
	return count;
}

u64 vgpu_scheduler_lock(struct vgpu_instance *instance)
	__acquires(&instance->move_lock) __acquires(&instance->scheduler->lock)
{
	spin_lock_bh(&instance->move_lock);
	return scheduler_enter(instance->scheduler);
}

void vgpu_scheduler_unlock(struct vgpu_instance *instance)
	__releases(&instance->scheduler->lock) __releases(&instance->move_lock)
{
	scheduler_leave(instance->scheduler);
	spin_unlock_bh(&instance->move_lock);
}

/* The time spent waiting for the lock is not charged: that is another's doing. */
static void scheduler_unlock_charged(struct vgpu_instance *instance, u64 since)
	__releases(&instance->scheduler->lock) __releases(&instance->move_lock)
{
	u64 clock_ns = instance->ration_clock_ns;

	scheduler_leave(instance->scheduler);
	vgpu_core_channel_spend_ration(&clock_ns, since, ktime_get_ns());
	WRITE_ONCE(instance->ration_clock_ns, clock_ns);
	spin_unlock_bh(&instance->move_lock);
}

/* Unlocked, so each of a tenant's threads may get one request past the bound. */
u64 vgpu_scheduler_ration_wait(const struct vgpu_instance *instance)
{
	return vgpu_core_channel_ration_wait(
		READ_ONCE(instance->ration_clock_ns), ktime_get_ns());
}

int vgpu_scheduler_admit(struct vgpu_instance *instance,
			 const struct vgpu_limits *limits)
{
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_instance_add(&instance->scheduler->core,
					 &instance->core, limits, now);

	vgpu_scheduler_unlock(instance);
	return err;
}

int vgpu_scheduler_move(struct vgpu_instance *instance,
			struct vgpu_scheduler *to)
{
	struct vgpu_scheduler *from = instance->scheduler;
	int err;

	vgpu_scheduler_lock(instance);
	spin_lock_nested(&to->lock, SINGLE_DEPTH_NESTING);
	instance->scheduler = to;
	err = vgpu_core_instance_move(&instance->core, &to->core,
				      ktime_get_ns());
	if (err)
		instance->scheduler = from;
	scheduler_arm_locked(to);
	spin_unlock(&to->lock);
	scheduler_leave(from);
	spin_unlock_bh(&instance->move_lock);
	return err;
}

static void scheduler_drop_user_locked(struct vgpu_instance *instance, u64 now)
{
	lockdep_assert_held(&instance->scheduler->lock);
	if (!--instance->core_users)
		vgpu_core_instance_remove(&instance->core, now);
}

void vgpu_scheduler_retire(struct vgpu_instance *instance)
{
	u64 now = vgpu_scheduler_lock(instance);

	vgpu_core_instance_retire(&instance->core);
	scheduler_drop_user_locked(instance, now);
	vgpu_scheduler_unlock(instance);
}

int vgpu_scheduler_set(struct vgpu_instance *instance,
		       const struct vgpu_limits *limits)
{
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_instance_set(&instance->core, limits, now);

	vgpu_scheduler_unlock(instance);
	return err;
}

int vgpu_scheduler_suspend(struct vgpu_instance *instance, bool suspended)
{
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_instance_suspend(&instance->core, suspended, now);

	vgpu_scheduler_unlock(instance);
	return err;
}

void vgpu_scheduler_read(struct vgpu_instance *instance,
			 struct vgpu_limits *limits, struct vgpu_usage *usage)
{
	spin_lock_bh(&instance->move_lock);
	*limits = instance->core.limits;
	if (usage) {
		u64 now = scheduler_enter(instance->scheduler);

		vgpu_core_instance_usage(&instance->core, now, usage);
		scheduler_leave(instance->scheduler);
	}
	spin_unlock_bh(&instance->move_lock);
}

void vgpu_scheduler_read_as_tenant(struct vgpu_instance *instance,
				   struct vgpu_usage *usage)
{
	u64 now = vgpu_scheduler_lock(instance);

	vgpu_core_instance_usage(&instance->core, now, usage);
	scheduler_unlock_charged(instance, now);
}

void vgpu_scheduler_add_gate(struct vgpu_instance *instance,
			     struct vgpu_core_gate *gate)
{
	u64 now = vgpu_scheduler_lock(instance);

	instance->core_users++;
	vgpu_core_gate_add(&instance->core, gate, now);
	vgpu_scheduler_unlock(instance);
}

/* A gate's instance is fixed from the time that it is added. */
static struct vgpu_instance *
scheduler_instance_of(const struct vgpu_core_gate *gate)
{
	return container_of(gate->instance, struct vgpu_instance, core);
}

void vgpu_scheduler_close_gate(struct vgpu_core_gate *gate)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);

	vgpu_core_gate_close(gate, now);
	vgpu_scheduler_unlock(instance);
}

void vgpu_scheduler_remove_gate(struct vgpu_core_gate *gate)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);

	vgpu_core_gate_remove(gate, now);
	scheduler_drop_user_locked(instance, now);
	vgpu_scheduler_unlock(instance);
}

int vgpu_scheduler_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_gate_report(gate, report, now);

	scheduler_unlock_charged(instance, now);
	return err;
}

int vgpu_scheduler_use(struct vgpu_core_gate *gate, const struct vgpu_use *use)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_gate_use(gate, use, now);

	scheduler_unlock_charged(instance, now);
	return err;
}

int vgpu_scheduler_charge_memory(struct vgpu_core_gate *gate, bool is_direct,
				 unsigned int cmd, u64 bytes)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	bool page_all = instance->scheduler->core.config.page_all;
	int err = vgpu_core_channel_check_charge(is_direct, page_all, cmd);

	if (!err)
		err = vgpu_core_charge_memory(gate, vgpu_core_memory_of(cmd),
					      bytes, now);
	scheduler_unlock_charged(instance, now);
	return err;
}

int vgpu_scheduler_uncharge_memory(struct vgpu_core_gate *gate,
				   enum vgpu_core_memory kind, u64 bytes)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_uncharge_memory(gate, kind, bytes, now);

	scheduler_unlock_charged(instance, now);
	return err;
}

u64 vgpu_scheduler_gate_bytes(struct vgpu_core_gate *gate)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	u64 bytes = vgpu_core_gate_bytes(gate);

	scheduler_unlock_charged(instance, now);
	return bytes;
}

enum vgpu_obstacle vgpu_scheduler_gate_obstacle(struct vgpu_core_gate *gate)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	enum vgpu_obstacle obstacle;

	vgpu_scheduler_lock(instance);
	obstacle = vgpu_core_gate_obstacle(gate);
	vgpu_scheduler_unlock(instance);
	return obstacle;
}

u64 vgpu_scheduler_charge_copy(struct vgpu_core_gate *gate, u64 bytes)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	u64 delay_ns = vgpu_core_charge_copy(gate, bytes, now);

	scheduler_unlock_charged(instance, now);
	return delay_ns;
}

int vgpu_scheduler_skip_metering(struct vgpu_core_gate *gate)
{
	struct vgpu_instance *instance = scheduler_instance_of(gate);
	u64 now = vgpu_scheduler_lock(instance);
	int err = vgpu_core_skip_metering(gate);

	scheduler_unlock_charged(instance, now);
	return err;
}
