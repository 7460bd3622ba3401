// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The highest class with work goes next, but it owes the classes below it a
 * floor: one part in twenty of the time during which they compete. When half a
 * slice is due, it yields until that is paid.
 */
#include "internal.h"

#define FLOOR_RATIO 19
/* A floor turn that runs long is remembered, up to this much. */
#define OVERPAID_MAX_NS (50 * VGPU_MS)
/* After its last work, a class is expected back for this long. */
#define EXPECTED_NS VGPU_SECOND

static bool has_work(const struct vgpu_core *core, int priority)
{
	const struct vgpu_core_tenant *holder = core->holder;

	return core->classes[priority].queue.first ||
	       (holder && holder->running &&
		holder->limits.priority == (__u32)priority);
}

static bool has_work_below(const struct vgpu_core *core, int priority)
{
	while (priority--)
		if (has_work(core, priority))
			return true;
	return false;
}

/* Floors are kept in time that the class ran, to avoid rounding. */
static __s64 floor_due(const struct vgpu_core *core)
{
	return (__s64)(core->slice_ns / 2 * FLOOR_RATIO);
}

static void pay_floor(struct vgpu_core_class *class, __u64 ns)
{
	__s64 least = class->floor < 0 ? class->floor : 0;

	/* Time that the class did not want anyway buys it nothing. */
	if (class->queue.first)
		least = -(__s64)(OVERPAID_MAX_NS * FLOOR_RATIO);
	class->floor -= (__s64)(ns * FLOOR_RATIO);
	if (class->floor < least)
		class->floor = least;
	if (class->floor <= 0)
		class->yielding = false;
}

/* Accounts for the @ns that led up to now. */
void vgpu_priority_advance(struct vgpu_core *core, __u64 ns)
{
	struct vgpu_core_tenant *holder = core->holder;
	struct vgpu_core_class *class;
	int i;

	for (i = 0; i < VGPU_CORE_CLASSES; i++)
		if (has_work(core, i))
			core->classes[i].expected_until =
				core->now + EXPECTED_NS;
	if (!holder || !holder->running)
		return;

	ns = vgpu_min(ns, vgpu_max(core->slice_ns, VGPU_SECOND));
	class = vgpu_class_of(holder);
	if (has_work_below(core, (int)holder->limits.priority)) {
		class->floor += (__s64)ns;
		if (class->floor >= floor_due(core))
			class->yielding = true;
	}
	while (++class < core->classes + VGPU_CORE_CLASSES)
		pay_floor(class, ns);
}

/* The class that should have the device now, or NULL if none has work. */
struct vgpu_core_class *vgpu_priority_choose(struct vgpu_core *core)
{
	int i;

	for (i = VGPU_CORE_CLASSES - 1; i >= 0; i--)
		if (has_work(core, i) &&
		    !(core->classes[i].yielding && has_work_below(core, i)))
			return &core->classes[i];
	return NULL;
}

/* When a floor falls due or is paid, if the holder runs on. */
__u64 vgpu_priority_deadline(const struct vgpu_core *core)
{
	const struct vgpu_core_class *class = vgpu_class_of(core->holder);
	__u64 deadline = VGPU_CORE_NEVER;

	if (has_work_below(core, (int)core->holder->limits.priority))
		deadline = core->now + (floor_due(core) - class->floor);
	while (++class < core->classes + VGPU_CORE_CLASSES) {
		if (class->yielding && class->queue.first) {
			__u64 left = vgpu_div(class->floor, FLOOR_RATIO) + 1;

			deadline = vgpu_min(deadline, core->now + left);
		}
	}
	return deadline;
}

/* Until when a class above @tenant's may want the device at short notice. */
__u64 vgpu_priority_outranked_until(const struct vgpu_core_tenant *tenant)
{
	const struct vgpu_core_class *class = vgpu_class_of(tenant);
	__u64 until = 0;

	while (++class < tenant->core->classes + VGPU_CORE_CLASSES)
		until = vgpu_max(until, class->expected_until);
	return until;
}
