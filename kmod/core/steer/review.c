// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each instance's share of a steered device, and how far it is from that. One
 * is held only while it is far ahead of another that is backlogged, so the
 * device has work all the same.
 */
#include "internal.h"

/* A class with work leaves one part in so many to the classes below it. */
#define FLOOR_PARTS 20
/* However fast reports come, reviews are this far apart for each open gate. */
#define REVIEW_EACH_NS (5 * VGPU_US)
/* Holds that are no further apart count as one stretch of holding. */
#define HOLDING_GAP_NS (200 * VGPU_MS)
/* Without work for so long, a gate rests unless it is told not to. */
#define WATCHING_AFTER_NS VGPU_SECOND

static struct vgpu_steer_instance *
awake_from(struct vgpu_steer_instance *instance)
{
	while (instance && !instance->awake_gates)
		instance = instance->next;
	return instance;
}

#define for_each_awake(instance, steer)                           \
	for (instance = awake_from((steer)->instances); instance; \
	     instance = awake_from(instance->next))

static void add_vtime(struct vgpu_steer_instance *instance, __u64 ns)
{
	instance->vtime += vgpu_min(vgpu_div(ns * VGPU_RATE_WHOLE,
					     vgpu_max(instance->share, 1)),
				    VGPU_STEER_DEBT_MAX_NS);
}

static bool is_served(const struct vgpu_steer_instance *instance)
{
	return instance->backlogged && !instance->held;
}

static bool is_holding(const struct vgpu_steer *steer)
{
	return steer->holding_since && steer->held_at == steer->reviewed_at;
}

/*
 * Those for whom others are held pay for the time that no report explains, or a
 * gate that claimed a backlog and reported no use would hold the others for
 * good.
 */
static void charge_unreported(struct vgpu_steer *steer, __u64 now)
{
	__u64 ns = vgpu_min(now - steer->reviewed_at, VGPU_STEER_DEBT_MAX_NS);
	__u64 reported_ns = steer->reported_ns, shares = 0;
	struct vgpu_steer_instance *instance;

	steer->reported_ns = 0;
	if (!is_holding(steer))
		return;
	ns = vgpu_excess(steer->unreported_ns + ns - ns / 16, reported_ns);
	/*
	 * Reports are on their way for some of it, and need room after a charge
	 * too.
	 */
	steer->unreported_ns = ns > 3 * steer->report_ns ? steer->report_ns :
							   ns;
	ns -= steer->unreported_ns;
	for_each_awake(instance, steer)
		shares += is_served(instance) ? instance->share : 0;
	/* An instance has no share until its first review. */
	if (!shares)
		return;
	for_each_awake(instance, steer)
		if (is_served(instance))
			add_vtime(instance,
				  vgpu_div(ns * instance->share, shares));
}

/* A blind gate may be awake only to watch for work, and then needs no turn. */
static bool is_at_work(const struct vgpu_steer_gate *gate, __u64 now)
{
	const struct vgpu_steer_meter *meter = &gate->meter;

	return meter->awake &&
	       (!gate->blind || meter->greedy || meter->backlogged ||
		now < vgpu_max(meter->ran_at, gate->paused_until) +
				WATCHING_AFTER_NS);
}

void vgpu_review_instance(struct vgpu_steer_instance *instance, __u64 now)
{
	struct vgpu_steer_gate *gate;
	bool backlogged = false, works = false;

	instance->greedy_gates = 0;
	instance->steady = instance->short_round = false;
	for (gate = instance->gates; gate; gate = gate->next) {
		vgpu_use_expire(gate, now);
		instance->greedy_gates += gate->meter.greedy;
		works |= is_at_work(gate, now);
		instance->short_round |= is_at_work(gate, now) &&
					 (!gate->meter.greedy ||
					  now < gate->meter.short_round_until);
		/* Nobody waits for it then, or owes it that time afterwards. */
		if (now < gate->video_until)
			continue;
		backlogged |= gate->meter.backlogged;
		instance->steady |= gate->meter.greedy &&
				    !vgpu_use_missed_turn(gate, now);
	}
	instance->only_watches = !works;
	if (instance->throttled_until <= now || !instance->awake_gates)
		vgpu_pause_end_throttle(instance, now);
	instance->backlogged = backlogged && !instance->throttled_until &&
			       !instance->steer->ops->is_suspended(instance);
	if (instance->awake_gates)
		return;
	vgpu_pause_set_held(instance, false, now);
	if (instance == instance->steer->solo)
		instance->steer->solo = NULL;
}

static void set_shares(struct vgpu_steer *steer)
{
	__u64 weights[VGPU_CORE_CLASSES] = { 0 }, parts[VGPU_CORE_CLASSES];
	__u32 lowest = VGPU_PRIORITY_HIGH;
	struct vgpu_steer_instance *instance;
	__u64 left = VGPU_RATE_WHOLE;
	int i;

	for_each_awake(instance, steer) {
		lowest = vgpu_min(lowest, instance->member->priority);
		if (instance->backlogged || instance->greedy_gates)
			weights[instance->member->priority] +=
				vgpu_policy_weight(instance->member);
	}
	for (i = VGPU_CORE_CLASSES - 1; i >= 0; i--) {
		parts[i] = left;
		if (weights[i] && (__u32)i > lowest) {
			left = vgpu_div(left, FLOOR_PARTS);
			parts[i] -= left;
		}
	}
	for_each_awake(instance, steer) {
		__u64 weight = vgpu_policy_weight(instance->member);
		__u32 class = instance->member->priority;

		instance->share = vgpu_max(vgpu_div(parts[class] * weight,
						    weights[class] ?: weight),
					   1);
	}
}

static void sum_load(struct vgpu_steer *steer, struct vgpu_steer_load *load)
{
	struct vgpu_steer_instance *instance;

	*load = (struct vgpu_steer_load){ 0 };
	for_each_awake(instance, steer) {
		load->gates += instance->member->open_gates;
		if (instance->only_watches)
			continue;
		load->awake++;
		if (instance->backlogged)
			load->backlogged_priority =
				vgpu_max(load->backlogged_priority,
					 instance->member->priority);
		load->capped |= vgpu_policy_cap(instance->member) <
				VGPU_CAP_WHOLE;
		load->contended |=
			load->capped || instance->backlogged ||
			instance->greedy_gates ||
			instance->member->priority !=
				awake_from(steer->instances)->member->priority;
		load->short_round |= instance->short_round;
		if (instance->greedy_gates) {
			load->greedy++;
			load->greedy_shares += instance->share;
			continue;
		}
		load->light_share =
			vgpu_max(load->light_share, instance->share);
		load->light_priority = vgpu_max(load->light_priority,
						instance->member->priority);
	}
}

/*
 * A light instance waits for the turn of each neighbour that has work. So
 * backlogged ones of a lower class run one at a time, for a timeslice each.
 */
static bool runs_solo(const struct vgpu_steer_instance *instance,
		      const struct vgpu_steer_load *load)
{
	return instance->backlogged && vgpu_is_outranked(instance, load);
}

static bool awaits_solo(const struct vgpu_steer_instance *instance,
			const struct vgpu_steer_load *load)
{
	return runs_solo(instance, load) && instance != instance->steer->solo;
}

static void choose_solo(struct vgpu_steer *steer,
			const struct vgpu_steer_load *load, __u64 now)
{
	struct vgpu_steer_instance *instance, *next = NULL;

	if (steer->solo && runs_solo(steer->solo, load) &&
	    now < steer->solo_until)
		return;
	for_each_awake(instance, steer)
		if (runs_solo(instance, load) &&
		    (!next || vgpu_before(instance->vtime, next->vtime)))
			next = instance;
	steer->solo = next;
	steer->solo_until = now + steer->timeslice_ns;
}

/*
 * Returns whether anyone is backlogged. If not, the device is free, and nobody
 * owes.
 */
static bool find_min_vtime(struct vgpu_steer *steer,
			   const struct vgpu_steer_load *load)
{
	struct vgpu_steer_instance *instance, *least = NULL, *most = NULL;

	for_each_awake(instance, steer) {
		__u64 vtime = instance->vtime;

		if (!most || vgpu_before(most->vtime, vtime))
			most = instance;
		if (instance->backlogged && !awaits_solo(instance, load) &&
		    (!least || vgpu_before(vtime, least->vtime)))
			least = instance;
	}
	if (most)
		steer->min_vtime = (least ?: most)->vtime;
	return least;
}

/*
 * Others lose their credit while they pause, so an instance can be ahead on
 * less.
 */
static bool takes_little(const struct vgpu_steer_instance *instance)
{
	const struct vgpu_steer_gate *gate;
	__u64 rate = 0;

	if (instance->backlogged || instance->greedy_gates)
		return false;
	for (gate = instance->gates; gate; gate = gate->next)
		rate += gate->meter.rates.sure + gate->meter.rates.unsure;
	return rate < vgpu_div(instance->share * VGPU_RATE_WHOLE,
			       instance->share + VGPU_RATE_WHOLE);
}

/*
 * Bounds what @instance owes and is owed, and says whether it is too far ahead.
 */
static bool is_ahead(struct vgpu_steer_instance *instance,
		     const struct vgpu_steer_load *load)
{
	const struct vgpu_steer *steer = instance->steer;
	/*
	 * Turns, and reports that are on their way, make for so much by
	 * themselves.
	 */
	__u64 slack = steer->round_ns + 2 * steer->report_ns;
	__u64 credit = 0;

	/* It leaves the lower classes their floor by itself. */
	if (instance->member->priority > load->backlogged_priority &&
	    !instance->greedy_gates)
		instance->vtime = steer->min_vtime;
	if (instance->backlogged)
		credit = VGPU_STEER_DEBT_MAX_NS;
	else if (instance->steady && !instance->throttled_until)
		credit = slack + steer->timeslice_ns;
	if (vgpu_before(instance->vtime, steer->min_vtime - credit))
		instance->vtime = steer->min_vtime - credit;
	if (vgpu_before(steer->min_vtime + slack + VGPU_STEER_DEBT_MAX_NS,
			instance->vtime))
		instance->vtime =
			steer->min_vtime + slack + VGPU_STEER_DEBT_MAX_NS;
	return vgpu_before(steer->min_vtime +
				   (instance->held ? steer->round_ns : slack),
			   instance->vtime) &&
	       !takes_little(instance);
}

static void note_holding(struct vgpu_steer *steer, bool holds, __u64 now)
{
	if (now - steer->held_at > HOLDING_GAP_NS)
		steer->holding_since = 0;
	if (!holds)
		return;
	steer->held_at = now;
	steer->holding_since = steer->holding_since ?: now;
}

void vgpu_review_device(struct vgpu_steer *steer)
{
	struct vgpu_steer_load *load = &steer->load;
	__u64 now = steer->now, round_ns = 0;
	struct vgpu_steer_instance *instance;
	bool contended, holds = false;

	charge_unreported(steer, now);
	for_each_awake(instance, steer)
		vgpu_review_instance(instance, now);
	set_shares(steer);
	sum_load(steer, load);
	choose_solo(steer, load, now);
	contended = find_min_vtime(steer, load);
	steer->report_ns = vgpu_turn_report_ns(steer);

	for_each_awake(instance, steer) {
		bool held = (is_ahead(instance, load) && contended) ||
			    awaits_solo(instance, load);

		vgpu_pause_set_held(instance,
				    held && !instance->throttled_until, now);
		holds |= instance->held;
		round_ns += vgpu_turn_order(instance, load, now);
	}
	note_holding(steer, holds, now);
	steer->round_ns = round_ns;
	steer->reviewed_at = now;
	steer->review_at = now + load->gates * REVIEW_EACH_NS;
}

/* The time in which others were held that @use accounts for. */
static __u64 explains(const struct vgpu_steer_instance *instance,
		      const struct vgpu_use *use, __u64 used)
{
	/* Debts have a bound, and what goes beyond that costs it nothing. */
	if (vgpu_before(instance->steer->min_vtime + VGPU_STEER_DEBT_MAX_NS,
			instance->vtime))
		return 0;
	/* Nor does a switch. */
	return used + vgpu_min(use->switch_ns, used / 2);
}

void vgpu_review_charge(struct vgpu_steer_instance *instance,
			const struct vgpu_use *use, __u64 used)
{
	struct vgpu_steer *steer = instance->steer;

	add_vtime(instance, used);
	steer->reported_ns =
		vgpu_min(steer->reported_ns + explains(instance, use, used),
			 VGPU_STEER_DEBT_MAX_NS);
}

/* Nobody who is awake owes anything, or is owed. */
void vgpu_review_forgive(struct vgpu_steer *steer)
{
	struct vgpu_steer_instance *instance;

	for_each_awake(instance, steer)
		instance->vtime = steer->min_vtime;
}
