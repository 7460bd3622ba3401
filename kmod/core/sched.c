// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Who holds the device's lease, on what terms and until when. A lease is
 * granted, is revoked when another's turn comes, and ends once its gates have
 * answered or its grace has run out.
 */
#include "internal.h"

#define SLICE_DEFAULT_US 10000
#define SLICE_MIN_US 100
#define SLICE_MAX_US 1000000
#define HANG_DEFAULT_MS 60000

#define GRACE_NS (40 * VGPU_MS)
/* No turn is stretched or cut to less than this: a hand-over costs more. */
#define STEP_NS (100 * VGPU_US)
/* A rival that has just left is expected back for this long. */
#define CONTENTION_NS (100 * VGPU_MS)

#define INFLIGHT_ALONE_US 20000
#define INFLIGHT_SHARED_US 1000
#define INFLIGHT_OUTRANKED_US 300

void vgpu_core_init(struct vgpu_core *core, const struct vgpu_core_ops *ops,
		    const struct vgpu_core_config *config)
{
	struct vgpu_core_config own = *config;

	if (!own.tenants_max)
		own.tenants_max = VGPU_INSTANCES_MAX;
	if (!own.hang_ms)
		own.hang_ms = HANG_DEFAULT_MS;
	if (!own.slice_us)
		own.slice_us = SLICE_DEFAULT_US;
	own.slice_us =
		vgpu_min(vgpu_max(own.slice_us, SLICE_MIN_US), SLICE_MAX_US);

	*core = (struct vgpu_core){
		.config = own,
		.ops = ops,
		.slice_ns = own.slice_us * VGPU_US,
		.deadline = VGPU_CORE_NEVER,
	};
}

static bool anyone_queued(const struct vgpu_core *core)
{
	int i;

	for (i = 0; i < VGPU_CORE_CLASSES; i++)
		if (core->classes[i].queue.first)
			return true;
	return false;
}

static struct vgpu_core_tenant *first_in(const struct vgpu_heap *line)
{
	if (!line->first)
		return NULL;
	return vgpu_entry(line->first, struct vgpu_core_tenant, line_node);
}

static bool in_demand(const struct vgpu_core *core)
{
	return anyone_queued(core) ||
	       (core->holder && core->holder->busy_gates);
}

void vgpu_sched_advance(struct vgpu_core *core, __u64 now)
{
	__u64 ns = vgpu_excess(now, core->now);

	core->now += ns;
	if (core->running)
		core->share_clock += vgpu_div(ns, core->running);
	if (in_demand(core))
		core->demand_clock += ns;
	vgpu_priority_advance(core, ns);
	if (!core->holder)
		return;

	if (anyone_queued(core))
		core->contended_until = core->now + CONTENTION_NS;
	else if (core->holder->busy_gates)
		core->holder->sole_demand_ns += ns;
	vgpu_share_settle(core->holder);
}

static void wake_at(struct vgpu_core *core, __u64 time)
{
	core->deadline = vgpu_min(core->deadline, time);
}

/* When the running holder's turn is over, as things stand. */
static __u64 turn_end(struct vgpu_core *core)
{
	struct vgpu_core_tenant *holder = core->holder;
	struct vgpu_core_class *class = vgpu_class_of(holder);
	struct vgpu_core_tenant *rival = first_in(&class->queue);
	__u64 end, turn, left;

	if (vgpu_priority_choose(core) != class)
		return core->now;
	end = vgpu_priority_deadline(core);

	if (rival) {
		/* Whole slices would starve one that works in short bursts. */
		turn = core->slice_ns;
		if (rival->woke && vgpu_share_owed_ns(rival, holder) >= turn)
			turn /= 8;
		left = vgpu_share_owed_ns(holder, rival);
		left = left ? vgpu_max(left, STEP_NS) : 0;
		end = vgpu_min(end, vgpu_max(core->granted_at + turn,
					     core->now + left));
	}

	if (vgpu_capped(&holder->limits)) {
		turn = VGPU_CAP_PERIOD_NS / 100 * holder->limits.cap_percent;
		turn = vgpu_min(turn, core->slice_ns);
		left = vgpu_share_cap_left_ns(holder);
		left = left >= STEP_NS ? left : 0;
		end = vgpu_min(end, vgpu_max(core->granted_at + turn,
					     core->now + left));
	}
	return end;
}

/*
 * A rival would take at least a whole kernel for each gap in the holder's work,
 * whatever their weights. So the device is held, at the holder's cost, if it is
 * owed time and its last gap was small beside its last burst.
 */
static void hold_over_gap(struct vgpu_core *core)
{
	struct vgpu_core_tenant *holder = core->holder;
	struct vgpu_core_tenant *rival =
		first_in(&vgpu_class_of(holder)->queue);
	__u64 ns = vgpu_min(holder->burst_ns / 4, core->slice_ns);

	core->held_until = 0;
	if (holder->gates && rival && !holder->leased_gates &&
	    !holder->active && holder->gap_ns < ns &&
	    core->now < holder->idle_since + ns &&
	    vgpu_share_owed_ns(holder, rival) > ns)
		core->held_until = holder->idle_since + ns;
}

/* Only such a lease may be kept, unpaid, by a tenant that says it is idle. */
static bool is_open_ended(const struct vgpu_core *core)
{
	return !anyone_queued(core) && !core->throttled.first &&
	       !vgpu_capped(&core->holder->limits) &&
	       core->now >= vgpu_priority_outranked_until(core->holder);
}

static void set_terms(struct vgpu_core *core)
{
	struct vgpu_core_tenant *holder = core->holder;
	__u64 outranked_until = vgpu_priority_outranked_until(holder);
	bool open_ended = is_open_ended(core);
	__u32 inflight_us = INFLIGHT_SHARED_US;
	__u64 review = VGPU_CORE_NEVER;

	if (core->now < outranked_until) {
		inflight_us = INFLIGHT_OUTRANKED_US;
		review = outranked_until;
	} else if (open_ended && core->now < core->contended_until) {
		review = core->contended_until;
	} else if (open_ended) {
		inflight_us = INFLIGHT_ALONE_US;
	}
	if (holder->busy_gates)
		wake_at(core, review);

	if (holder->waiting_gates || open_ended != core->open_ended ||
	    inflight_us != core->inflight_us) {
		core->open_ended = open_ended;
		core->inflight_us = inflight_us;
		vgpu_gates_publish(holder);
		vgpu_share_update(holder);
	}
}

static void revoke_lease(struct vgpu_core *core)
{
	core->held_until = 0;
	core->grace_until = core->now + GRACE_NS;
	vgpu_trace(core->holder, VGPU_EVENT_REVOKE);
	vgpu_gates_revoke(core->holder);
	vgpu_share_update(core->holder);
}

static void end_lease(struct vgpu_core *core)
{
	struct vgpu_core_tenant *holder = core->holder;

	vgpu_trace(holder, VGPU_EVENT_LEASE_END);
	if (holder->leased_gates)
		vgpu_gates_abandon(holder);
	core->holder = NULL;
	core->grace_until = 0;
	holder->woke = false;
	vgpu_share_update(holder);
}

static void review_lease(struct vgpu_core *core)
{
	struct vgpu_core_tenant *holder = core->holder;
	__u64 end = VGPU_CORE_NEVER;

	if (!core->grace_until) {
		hold_over_gap(core);
		vgpu_share_update(holder);
		if (holder->busy_gates || holder->waiting_gates ||
		    core->held_until) {
			/* It must count as running for its class to compete. */
			if (holder->waiting_gates)
				set_terms(core);
			end = turn_end(core);
		} else if (!holder->leased_gates || !is_open_ended(core)) {
			end = core->now;
		}
		if (end > core->now) {
			set_terms(core);
			wake_at(core, end);
			if (core->held_until)
				wake_at(core, core->held_until);
			return;
		}
		revoke_lease(core);
	}

	if (holder->leased_gates && core->now < core->grace_until)
		wake_at(core, core->grace_until);
	else
		end_lease(core);
}

static void grant_lease(struct vgpu_core *core)
{
	struct vgpu_core_class *class = vgpu_priority_choose(core);

	if (!class)
		return;
	core->holder = first_in(&class->queue);
	core->granted_at = core->now;
	vgpu_share_update(core->holder);
	vgpu_trace(core->holder, VGPU_EVENT_LEASE_BEGIN);
	set_terms(core);
	wake_at(core, turn_end(core));
}

static bool is_due(const struct vgpu_core *core, const struct vgpu_heap *heap)
{
	return heap->first && heap->first->key <= core->now;
}

void vgpu_sched_decide(struct vgpu_core *core)
{
	core->deadline = VGPU_CORE_NEVER;
	while (is_due(core, &core->overruns))
		vgpu_share_update(vgpu_entry(core->overruns.first,
					     struct vgpu_core_tenant,
					     overrun_node));
	while (is_due(core, &core->throttled))
		vgpu_share_update(first_in(&core->throttled));

	if (core->holder)
		review_lease(core);
	if (!core->holder)
		grant_lease(core);
	vgpu_gates_check_hangs(core);

	if (core->overruns.first)
		wake_at(core, core->overruns.first->key);
	if (core->throttled.first)
		wake_at(core, core->throttled.first->key);
	if (core->hangs.first && in_demand(core))
		wake_at(core, core->now + core->hangs.first->key -
				      core->demand_clock);
}

__u64 vgpu_core_deadline(const struct vgpu_core *core)
{
	return core->deadline;
}

void vgpu_core_tick(struct vgpu_core *core, __u64 now)
{
	vgpu_sched_advance(core, now);
	vgpu_sched_decide(core);
}
