// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a tenant has used, and where that puts it in line.
 *
 * Virtual time is device time divided by weight; within a class the least goes
 * next. The cap's clock is device time divided by the cap: a tenant waits while
 * that is ahead of the real clock.
 */
#include "internal.h"

/* Work that outlasts its grace is charged for this long, at most. */
#define OVERRUN_MAX_NS (2 * VGPU_SECOND)
#define DEBT_MAX_NS (2 * OVERRUN_MAX_NS)
/* A tenant that is idle for less than this keeps its place. */
#define BRIEF_NS (100 * VGPU_MS)
/* Work that goes on for longer is many kernels, or one that overruns. */
#define BURST_MAX_NS (30 * VGPU_MS)
/* How much waiting for others a capped tenant may make up for. */
#define CAP_CREDIT_NS (200 * VGPU_MS)

static __u64 to_vtime(const struct vgpu_core_tenant *tenant, __u64 ns)
{
	return vgpu_div(vgpu_min(ns, 3600 * VGPU_SECOND) * VGPU_WEIGHT_MAX,
			vgpu_policy_weight(tenant));
}

/* How long @tenant must run to draw level with @rival, of the same class. */
__u64 vgpu_share_owed_ns(const struct vgpu_core_tenant *tenant,
			 const struct vgpu_core_tenant *rival)
{
	__u64 lag = rival->vtime - tenant->vtime;

	if (!vgpu_before(tenant->vtime, rival->vtime))
		return 0;
	lag = vgpu_min(lag, to_vtime(tenant, DEBT_MAX_NS));
	return vgpu_div(lag * vgpu_policy_weight(tenant), VGPU_WEIGHT_MAX);
}

/* How long a capped @tenant can run before it is over its cap. */
__u64 vgpu_share_cap_left_ns(const struct vgpu_core_tenant *tenant)
{
	__u64 credit = vgpu_excess(tenant->lane->now, tenant->cap_clock);
	__u32 cap = vgpu_policy_cap(tenant);

	return vgpu_div(vgpu_min(credit, CAP_CREDIT_NS) * cap,
			VGPU_CAP_WHOLE - cap);
}

/* A class's virtual time follows the least among those that compete. */
static void follow(struct vgpu_core_tenant *holder)
{
	struct vgpu_core_class *class = vgpu_class_of(holder);
	__u64 least = holder->vtime;

	if (class->queue.first && vgpu_before(class->queue.first->key, least))
		least = class->queue.first->key;
	if (vgpu_before(class->vtime, least))
		class->vtime = least;
}

/* Charges the time since the last call. */
void vgpu_share_settle(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;
	__u64 used = lane->share_clock - tenant->share_mark;
	__u64 passed = lane->now - tenant->settled_at;
	__u64 most;

	tenant->share_mark = lane->share_clock;
	tenant->settled_at = lane->now;
	if (tenant->line == VGPU_LINE_THROTTLED)
		tenant->usage.throttled_ns += passed;
	if (!tenant->running)
		return;

	if (!vgpu_is_steered(tenant))
		tenant->usage.busy_ns += used;
	tenant->vtime += to_vtime(tenant, used);
	if (tenant == lane->holder) {
		tenant->usage.leased_ns +=
			vgpu_min(passed, lane->now - lane->granted_at);
		follow(tenant);
	}
	most = vgpu_class_of(tenant)->vtime + to_vtime(tenant, DEBT_MAX_NS);
	if (vgpu_before(most, tenant->vtime))
		tenant->vtime = most;

	if (vgpu_capped(tenant)) {
		__u32 cap = vgpu_policy_cap(tenant);

		tenant->cap_clock += vgpu_div(
			vgpu_min(passed, DEBT_MAX_NS) * VGPU_CAP_WHOLE, cap);
		tenant->cap_clock = vgpu_min(
			tenant->cap_clock,
			lane->now +
				vgpu_div(DEBT_MAX_NS * VGPU_CAP_WHOLE, cap));
	} else {
		/* A newcomer may bring a ceiling, which finds no credit. */
		tenant->cap_clock = lane->now;
	}
}

static void limit_credit(struct vgpu_core_tenant *tenant, __u64 ns)
{
	__u64 level = vgpu_class_of(tenant)->vtime;
	__u64 least = level - to_vtime(tenant, ns);

	/* Further ahead than any debt is so far behind that it has wrapped. */
	if (vgpu_before(tenant->vtime, least) ||
	    vgpu_before(level + to_vtime(tenant, DEBT_MAX_NS), tenant->vtime))
		tenant->vtime = least;
}

/* Long kernels move virtual time in long steps, so a place is that much wider. */
static __u64 place_ns(const struct vgpu_core_tenant *tenant)
{
	return 2 * tenant->lane->slice_ns + tenant->burst_ns;
}

/*
 * The @ns that one gate worked are split among all who run, as an overrun's are.
 * They count against the share only if @contended, since a class's virtual time
 * stands still while nobody in it needs the device. Each gate counts there in
 * full, or more processes would gain. As usage, no more counts than has passed.
 */
void vgpu_share_charge_side(struct vgpu_core_tenant *tenant, __u64 ns,
			    bool contended)
{
	struct vgpu_core_lane *lane = tenant->lane;
	__u64 from = vgpu_max(tenant->side_clock,
			      vgpu_excess(lane->now, VGPU_SILENCE_MAX_NS));
	__u32 parts = lane->running + 1;
	__u64 used;

	limit_credit(tenant, place_ns(tenant));
	if (contended)
		tenant->vtime += to_vtime(tenant, vgpu_div(ns, parts));

	tenant->side_clock = vgpu_min(from + ns, lane->now);
	used = vgpu_div(tenant->side_clock - from, parts);
	tenant->usage.leased_ns += used;
	/* What the others cannot be refunded would count twice. */
	if (lane->running) {
		used = vgpu_min(used, VGPU_SILENCE_MAX_NS - lane->refund_ns);
		lane->refund_ns += used;
	}
	tenant->usage.busy_ns += used;
}

static void limit_cap_credit(struct vgpu_core_tenant *tenant, __u64 ns)
{
	tenant->cap_clock =
		vgpu_max(tenant->cap_clock, vgpu_excess(tenant->lane->now, ns));
}

static void update_activity(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;
	bool working = (tenant->busy_gates && !vgpu_is_aside(tenant)) ||
		       tenant->overrun_node.rank;
	/* Others wait for its answer, whether or not it claims to be idle. */
	bool holding = lane->held_until ||
		       (lane->grace_until && tenant->leased_gates);
	bool running = working || (tenant == lane->holder && holding);
	bool active = working || tenant->busy_gates || tenant->waiting_gates;

	if (working && !tenant->working) {
		tenant->working_since = lane->now;
		limit_cap_credit(tenant, CAP_CREDIT_NS);
	} else if (!working && tenant->working) {
		tenant->burst_ns = vgpu_min(lane->now - tenant->working_since,
					    BURST_MAX_NS);
		/* Charging has stopped, but the work has not: it is owed nothing. */
		if (tenant->late_gates)
			tenant->burst_ns = 0;
	}

	if (active && !tenant->active) {
		tenant->gap_ns = lane->now - tenant->idle_since;
		tenant->woke = true;
		if (tenant->gap_ns > BRIEF_NS)
			limit_credit(tenant, 0);
		limit_cap_credit(tenant, VGPU_CAP_PERIOD_NS);
	} else if (!active && tenant->active) {
		tenant->idle_since = lane->now;
	}

	lane->running += running - tenant->running;
	tenant->working = working;
	tenant->running = running;
	tenant->active = active;
}

void vgpu_share_count_wait(struct vgpu_usage *usage, __u64 ns)
{
	int bucket = 0;

	while (bucket < VGPU_WAIT_BUCKETS - 1 &&
	       ns > VGPU_WAIT_BOUND_NS(bucket))
		bucket++;
	usage->wait_buckets[bucket]++;
	usage->wait_ns += ns;
}

static void leave_line(struct vgpu_core_tenant *tenant)
{
	vgpu_heap_remove(tenant->line == VGPU_LINE_THROTTLED ?
				 &tenant->lane->throttled :
				 &vgpu_class_of(tenant)->queue,
			 &tenant->line_node);
}

static void set_line(struct vgpu_core_tenant *tenant, enum vgpu_core_line line)
{
	if (line == tenant->line)
		return;
	if (tenant->line == VGPU_LINE_QUEUED)
		vgpu_trace(tenant, VGPU_EVENT_WAIT_END);
	else if (tenant->line == VGPU_LINE_THROTTLED)
		vgpu_trace(tenant, VGPU_EVENT_THROTTLE_END);
	if (line == VGPU_LINE_QUEUED)
		vgpu_trace(tenant, VGPU_EVENT_WAIT_BEGIN);
	else if (line == VGPU_LINE_THROTTLED)
		vgpu_trace(tenant, VGPU_EVENT_THROTTLE_BEGIN);
	tenant->line = line;
}

static void update_line(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;
	bool was_queued = tenant->line == VGPU_LINE_QUEUED;
	bool served = tenant == lane->holder || vgpu_is_aside(tenant);

	leave_line(tenant);
	/* Without a lease, leased gates are those that a side lease has left. */
	if (served || !(tenant->waiting_gates || tenant->leased_gates)) {
		if (was_queued && served)
			vgpu_share_count_wait(&tenant->usage,
					      lane->now - tenant->queued_at);
		set_line(tenant, VGPU_LINE_NONE);
	} else if (vgpu_capped(tenant) && tenant->cap_clock > lane->now &&
		   !tenant->leased_gates) {
		set_line(tenant, VGPU_LINE_THROTTLED);
		vgpu_heap_add(&lane->throttled, &tenant->line_node,
			      tenant->cap_clock);
	} else {
		if (!was_queued) {
			tenant->queued_at = lane->now;
			limit_credit(tenant, place_ns(tenant));
		}
		set_line(tenant, VGPU_LINE_QUEUED);
		vgpu_heap_add(&vgpu_class_of(tenant)->queue, &tenant->line_node,
			      tenant->vtime);
	}
}

void vgpu_share_start_overrun(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;

	if (!tenant->overrun_node.rank)
		vgpu_trace(tenant, VGPU_EVENT_OVERRUN_BEGIN);
	vgpu_heap_remove(&lane->overruns, &tenant->overrun_node);
	vgpu_heap_add(&lane->overruns, &tenant->overrun_node,
		      lane->now + OVERRUN_MAX_NS);
}

/* Brings all that derives from the tenant's gates and the time up to date. */
void vgpu_share_update(struct vgpu_core_tenant *tenant)
{
	struct vgpu_core_lane *lane = tenant->lane;

	vgpu_share_settle(tenant);
	if (tenant->overrun_node.rank &&
	    (!tenant->late_gates || tenant->overrun_node.key <= lane->now)) {
		vgpu_heap_remove(&lane->overruns, &tenant->overrun_node);
		vgpu_trace(tenant, VGPU_EVENT_OVERRUN_END);
	}
	if (!tenant->leased_gates)
		vgpu_heap_remove(&lane->sides, &tenant->side_node);
	update_activity(tenant);
	update_line(tenant);
}

/* Debts keep their size in device time, and are paid off at the new rate. */
void vgpu_share_set_limits(struct vgpu_core_tenant *tenant,
			   const struct vgpu_limits *limits)
{
	__u32 weight = vgpu_policy_weight(tenant),
	      cap = vgpu_policy_cap(tenant);
	__u32 priority = tenant->limits.priority;
	struct vgpu_core_lane *lane = tenant->lane;
	__u64 level, lead = 0, cap_debt = 0;

	vgpu_share_settle(tenant);
	leave_line(tenant);
	limit_credit(tenant, place_ns(tenant));
	level = vgpu_class_of(tenant)->vtime;
	if (vgpu_before(level, tenant->vtime))
		lead = (tenant->vtime - level) * weight;
	if (vgpu_capped(tenant))
		cap_debt = vgpu_excess(tenant->cap_clock, lane->now) * cap;

	vgpu_pool_of(tenant)->weights += limits->weight;
	vgpu_pool_of(tenant)->weights -= tenant->limits.weight;
	tenant->limits = *limits;
	if (vgpu_policy_weight(tenant) != weight ||
	    limits->priority != priority)
		tenant->vtime = vgpu_class_of(tenant)->vtime +
				vgpu_div(lead, vgpu_policy_weight(tenant));
	if (vgpu_policy_cap(tenant) != cap && vgpu_capped(tenant))
		tenant->cap_clock =
			lane->now + vgpu_div(cap_debt, vgpu_policy_cap(tenant));
	vgpu_share_update(tenant);
}

void vgpu_core_tenant_usage(const struct vgpu_core_tenant *tenant, __u64 now,
			    struct vgpu_usage *usage)
{
	const struct vgpu_core_lane *lane = tenant->lane;

	now = vgpu_max(now, lane->now);
	*usage = tenant->usage;
	usage->resident_bytes = tenant->tally.room_bytes;
	usage->pageable_bytes = tenant->tally.settled_bytes;
	usage->paging = tenant->tally.moves || tenant->tally.recalls ||
			(usage->suspended &&
			 (tenant->busy_gates || tenant->late_gates));
	if (tenant->running && !vgpu_is_steered(tenant))
		usage->busy_ns +=
			lane->share_clock - tenant->share_mark +
			vgpu_div(now - lane->now -
					 vgpu_min((now - lane->now) / 2,
						  lane->refund_ns),
				 lane->running);
	if (tenant->running && tenant == lane->holder)
		usage->leased_ns += now - tenant->settled_at;
	if (tenant->line == VGPU_LINE_THROTTLED)
		usage->throttled_ns += now - tenant->settled_at;
}
