// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a gate's report of use means: how much device time it took, and whether
 * it would take more.
 *
 * A steered device stays with its last instance when nobody has work, so a
 * residency is no proof of use. The gate says in which parts of its residencies it
 * surely had work, and in which it seemed to have none. The device knows how
 * busy it was in all. What the sure parts do not explain of that is spread over
 * the unsure ones, and what is still left, over those that seemed idle.
 */
#include "internal.h"

#define PERCENT(n) (VGPU_RATE_WHOLE / 100 * (n))

/* About as old as the device's own figure is when we hear it. */
#define RATE_WINDOW_NS (300 * VGPU_MS)
#define SLOW_WINDOW_NS VGPU_SECOND
#define DEMAND_WINDOW_NS (400 * VGPU_MS)
#define REPORT_MAX_NS (10 * VGPU_SECOND)
/* A gate that has stopped reporting, as a stopped process does, is at rest. */
#define SILENCE_NS VGPU_SECOND

/* The device's figure shows new work only after so long. */
#define LAG_NS (500 * VGPU_MS)
#define LOAD_PERIOD_NS (200 * VGPU_MS)

#define SATURATED PERCENT(98)
#define BACKLOGGED PERCENT(85)
#define GREEDY_FROM PERCENT(80)
#define GREEDY_UNTIL PERCENT(50)
#define LIGHT_NS (5 * VGPU_SECOND)
#define SHORT_ROUND_NS VGPU_SECOND
/* Of a blind gate that may be backlogged: its least frame, and its longest wait in those. */
#define FRAME_MIN_NS VGPU_MS
#define FRAME_PARTS 3

/* After so long, the device's figure tells whether holding others wastes it. */
#define DOUBT_AFTER_NS (500 * VGPU_MS)
#define DOUBT_BELOW PERCENT(60)
#define DOUBT_BLIND_BELOW PERCENT(92)
#define DOUBT_NS (10 * VGPU_SECOND)
#define LATE_NS (200 * VGPU_MS)
#define SLOW_NS VGPU_SECOND

/* Moves @rate towards @part in @passed, as a mean over @window. */
static __u64 blend(__u64 rate, __u64 part, __u64 passed, __u64 window)
{
	window = vgpu_max(window, passed);
	if (!window)
		return rate;
	return vgpu_min(
		vgpu_div(rate * (window - passed) + part * VGPU_RATE_WHOLE,
			 window),
		VGPU_RATE_WHOLE);
}

static __u64 follow(__u64 mean, __u64 rate, __u64 passed, __u64 window)
{
	return blend(mean, vgpu_div(rate * passed, VGPU_RATE_WHOLE), passed,
		     window);
}

static void set_rates(struct vgpu_steer_gate *gate,
		      struct vgpu_steer_rates rates)
{
	struct vgpu_steer_rates *all = &gate->instance->steer->rates;
	struct vgpu_steer_rates *own = &gate->meter.rates;

	all->sure += rates.sure - own->sure;
	all->unsure += rates.unsure - own->unsure;
	all->idle += rates.idle - own->idle;
	*own = rates;
}

static __u64 busy_rate(const struct vgpu_use *use)
{
	return use->busy_permille * (VGPU_RATE_WHOLE / 1000);
}

/* The part of @ns that @busy accounts for, if that is spread over @rate. */
static __u64 spread(__u64 ns, __u64 busy, __u64 rate)
{
	return busy < rate ? vgpu_div(ns * busy, rate) : busy ? ns : 0;
}

/*
 * The device's figure lags, so after each burst it seems to show hidden work.
 * Over a longer while, that cancels with what it missed as the burst began.
 */
static __u64 measure_hidden(struct vgpu_steer_gate *gate,
			    const struct vgpu_use *use, __u64 passed, __u64 now)
{
	const struct vgpu_steer_rates *all = &gate->instance->steer->rates;
	struct vgpu_steer_meter *meter = &gate->meter;
	__u64 window = vgpu_min(SLOW_WINDOW_NS, now - meter->woke_at);

	meter->slow_busy =
		follow(meter->slow_busy, busy_rate(use), passed, window);
	meter->slow_work = follow(meter->slow_work, all->sure + all->unsure,
				  passed, window);
	meter->slow_idle = follow(meter->slow_idle, all->idle, passed, window);
	return spread(use->idle_ns,
		      vgpu_excess(meter->slow_busy, meter->slow_work),
		      meter->slow_idle);
}

/* The device time that @use stands for. */
static __u64 measure(struct vgpu_steer_gate *gate, const struct vgpu_use *use,
		     __u64 passed, __u64 now)
{
	const struct vgpu_steer *steer = gate->instance->steer;
	__u64 window = vgpu_min(RATE_WINDOW_NS, now - steer->awake_since);
	struct vgpu_steer_rates rates = gate->meter.rates;
	__u64 ns = use->run_ns - use->sure_ns;

	rates.sure = blend(rates.sure, use->sure_ns + use->switch_ns, passed,
			   window);
	rates.unsure = blend(rates.unsure, ns, passed, window);
	rates.idle = blend(rates.idle, use->idle_ns, passed, window);
	set_rates(gate, rates);
	if (busy_rate(use) < SATURATED)
		ns = spread(ns, vgpu_excess(busy_rate(use), steer->rates.sure),
			    steer->rates.unsure);
	return use->sure_ns + ns + measure_hidden(gate, use, passed, now);
}

static bool is_favoured(const struct vgpu_steer_gate *gate)
{
	return !gate->instance->held && gate->instance->steer->holding_since;
}

/* Without a program's waits, its backlog is a guess, so it takes less to refute that. */
static void weigh_doubt(struct vgpu_steer_gate *gate,
			const struct vgpu_use *use, __u64 now)
{
	__u64 least = DOUBT_BELOW;

	if (use->flags & VGPU_USE_BLIND)
		least = DOUBT_BLIND_BELOW;
	else if (use->flags & VGPU_USE_RUNG)
		least = BACKLOGGED;
	if (is_favoured(gate) &&
	    now - gate->instance->steer->holding_since > DOUBT_AFTER_NS &&
	    (use->flags & VGPU_USE_FRESH) && busy_rate(use) < least)
		gate->meter.doubted_until = now + DOUBT_NS;
}

/*
 * An instance that waits for each kernel leaves the device after each, as a
 * light one does. It differs in coming back at once. Behind a neighbour's turn
 * it may have gone to sleep, and is given the time of a switch to wake in,
 * unless holding the others has just shown that it is no quicker without them.
 */
static bool lives_in_waits(struct vgpu_steer_gate *gate,
			   const struct vgpu_use *use, __u64 now)
{
	struct vgpu_steer_meter *meter = &gate->meter;
	__u64 waking_ns = now < meter->slow_until ? 0 : use->switch_ns;

	if (meter->think_ns < use->run_ns / 2 + waking_ns)
		return now >= meter->doubted_until;
	if (!is_favoured(gate) || now < meter->slow_until ||
	    use->away_ns + use->queued_ns > use->run_ns)
		return false;
	/* Once may be the host's doing. */
	if (now < meter->late_until)
		meter->slow_until = now + SLOW_NS;
	meter->late_until = now + LATE_NS;
	return false;
}

/*
 * The same, by its doorbell. It gets no time to wake in, since only the device's
 * late figure could show that it is no quicker with the others held.
 */
static bool rings_at_once(const struct vgpu_steer_gate *gate,
			  const struct vgpu_use *use, __u64 used, __u64 now)
{
	return gate->meter.think_ns + vgpu_excess(use->run_ns, used) <
		       used / 2 &&
	       now >= gate->meter.doubted_until;
}

/* The part of the time in which the gate had work. */
static __u64 demand_in(const struct vgpu_use *use, __u64 used, __u64 away_ns)
{
	__u64 resident_ns = use->run_ns + use->idle_ns;
	__u64 density = vgpu_div(used * VGPU_RATE_WHOLE, resident_ns);
	__u64 wanted = resident_ns + use->queued_ns;

	return vgpu_div(wanted * density, wanted + away_ns);
}

/*
 * A blind gate may be waiting for each frame, and nothing tells when it came back
 * during a neighbour's residency. So it is taken to have come at once, unless its
 * frames are small or holding the others has shown otherwise. Long turns do nothing
 * for such a gate but make it wait.
 */
static __u64 demand_of_blind(struct vgpu_steer_gate *gate,
			     const struct vgpu_use *use, __u64 used, __u64 now)
{
	const struct vgpu_steer *steer = gate->instance->steer;
	struct vgpu_steer_meter *meter = &gate->meter;
	__u64 frames_ns =
		vgpu_min(meter->frames_ns + use->run_ns, REPORT_MAX_NS);
	bool was_queued = frames_ns > use->aways * FRAME_MIN_NS &&
			  use->away_ns < FRAME_PARTS * frames_ns;
	__u64 part = demand_in(use, used, was_queued ? 0 : use->away_ns);

	meter->frames_ns = use->aways ? 0 : frames_ns;
	if (frames_ns < 2 * use->aways * steer->timeslice_ns)
		meter->short_round_until = now + SHORT_ROUND_NS;
	return now < meter->doubted_until ? part / 2 : part;
}

static void update_demand(struct vgpu_steer_meter *meter, __u64 part,
			  __u64 passed, __u64 now)
{
	meter->demand = follow(meter->demand, part, passed, DEMAND_WINDOW_NS);
	if (meter->greedy && meter->demand < GREEDY_UNTIL) {
		meter->greedy = false;
		meter->light_until = now + LIGHT_NS;
	} else if (meter->demand >= GREEDY_FROM && now >= meter->light_until) {
		meter->greedy = true;
	}
}

bool vgpu_use_missed_turn(const struct vgpu_steer_gate *gate, __u64 now)
{
	const struct vgpu_steer *steer = gate->instance->steer;

	return now > vgpu_max(gate->meter.ran_at, gate->paused_until) +
			     steer->round_ns + 2 * steer->report_ns;
}

static void judge(struct vgpu_steer_gate *gate, const struct vgpu_use *use,
		  __u64 used, __u64 passed, __u64 now)
{
	struct vgpu_steer_meter *meter = &gate->meter;
	__u64 part;

	meter->think_ns += use->think_ns;
	if (!use->run_ns && !use->idle_ns) {
		/* It does not wait for work, and a round has passed it by. */
		if ((use->flags & VGPU_USE_LULL) ||
		    ((use->think_ns || (use->flags & VGPU_USE_RUNG)) &&
		     now > vgpu_max(meter->ran_at, gate->paused_until) +
				     gate->instance->steer->round_ns))
			meter->backlogged = false;
		if (vgpu_use_missed_turn(gate, now))
			update_demand(meter, 0, passed, now);
		return;
	}
	weigh_doubt(gate, use, now);
	if (use->flags & VGPU_USE_BLIND)
		part = demand_of_blind(gate, use, used, now);
	else if (use->flags & VGPU_USE_RUNG ?
			 rings_at_once(gate, use, used, now) :
			 lives_in_waits(gate, use, now))
		part = VGPU_RATE_WHOLE;
	else
		part = demand_in(use, used, use->away_ns);
	meter->backlogged = part >= BACKLOGGED && !(use->flags & VGPU_USE_LULL);
	if (!vgpu_use_missed_turn(gate, now))
		passed = vgpu_min(now - meter->ran_at, DEMAND_WINDOW_NS);
	update_demand(meter, part, passed, now);
	meter->think_ns = 0;
	meter->ran_at = now;
}

static void wake(struct vgpu_steer_gate *gate, __u64 now)
{
	struct vgpu_steer *steer = gate->instance->steer;
	struct vgpu_steer_instance *instance = gate->instance;
	struct vgpu_steer_meter *meter = &gate->meter;

	*meter = (struct vgpu_steer_meter){
		.awake = true,
		.reported_at = now,
		.ran_at = now,
		.woke_at = now,
	};
	if (!steer->awake_gates++)
		steer->awake_since = now;
	/* It brings back its debts, and no credit. */
	if (!instance->awake_gates++ &&
	    vgpu_before(instance->vtime, steer->min_vtime))
		instance->vtime = steer->min_vtime;
}

void vgpu_use_rest(struct vgpu_steer_gate *gate)
{
	if (!gate->meter.awake)
		return;
	set_rates(gate, (struct vgpu_steer_rates){ 0 });
	gate->meter.awake = gate->meter.backlogged = gate->meter.greedy = false;
	gate->instance->steer->awake_gates--;
	gate->instance->awake_gates--;
}

void vgpu_use_expire(struct vgpu_steer_gate *gate, __u64 now)
{
	struct vgpu_steer_meter *meter = &gate->meter;

	if (now > vgpu_max(meter->reported_at, gate->paused_until) + SILENCE_NS)
		vgpu_use_rest(gate);
	else if (vgpu_use_missed_turn(gate, now))
		meter->backlogged = false;
}

void vgpu_use_trace(struct vgpu_steer_instance *instance,
		    enum vgpu_core_event event, __u64 time)
{
	instance->traced_at = vgpu_max(instance->traced_at, time);
	instance->steer->ops->trace(instance, event, instance->traced_at);
}

/* The residencies of a report are drawn as one stretch, which ends with it. */
static void trace_used(struct vgpu_steer_instance *instance, __u64 used,
		       __u64 now)
{
	__u64 ns = vgpu_min(instance->untraced_ns + used, REPORT_MAX_NS);
	__u64 drawn = vgpu_min(ns, vgpu_excess(now, instance->traced_at));

	if (instance->held || instance->throttled_until)
		drawn = 0;
	instance->untraced_ns = ns - drawn;
	if (!drawn)
		return;
	vgpu_use_trace(instance, VGPU_EVENT_LEASE_BEGIN, now - drawn);
	vgpu_use_trace(instance, VGPU_EVENT_LEASE_END, now);
}

/* Until it has read a figure of the device's that shows its work. */
static bool has_just_begun(struct vgpu_steer_gate *gate,
			   const struct vgpu_use *use, __u64 now)
{
	struct vgpu_steer_meter *meter = &gate->meter;

	if (use->flags & VGPU_USE_FRESH)
		meter->load_read_at = now;
	if (!use->run_ns)
		return false;
	if (!meter->worked_at ||
	    now > vgpu_max(meter->worked_at, gate->paused_until) +
			    LOAD_PERIOD_NS)
		meter->began_at = now;
	meter->worked_at = now;
	return meter->load_read_at < meter->began_at + LAG_NS;
}

void vgpu_use_distrust_load(struct vgpu_steer_gate *gate, __u64 now)
{
	gate->meter.began_at = now + RATE_WINDOW_NS;
}

bool vgpu_use_valid(const struct vgpu_use *use)
{
	return !(use->flags &
		 ~(VGPU_USE_RESTING | VGPU_USE_FRESH | VGPU_USE_LULL |
		   VGPU_USE_BLIND | VGPU_USE_RUNG)) &&
	       use->busy_permille <= 1000 && use->sure_ns <= use->run_ns;
}

__u64 vgpu_use_count(struct vgpu_steer_gate *gate, const struct vgpu_use *given,
		     __u64 *late_ns, __u64 now)
{
	const struct vgpu_use use = {
		.run_ns = vgpu_min(given->run_ns, REPORT_MAX_NS),
		.sure_ns = vgpu_min(given->sure_ns, REPORT_MAX_NS),
		.idle_ns = vgpu_min(given->idle_ns, REPORT_MAX_NS),
		.switch_ns = vgpu_min(given->switch_ns, REPORT_MAX_NS),
		.queued_ns = vgpu_min(given->queued_ns, REPORT_MAX_NS),
		.away_ns = vgpu_min(given->away_ns, REPORT_MAX_NS),
		.think_ns = vgpu_min(given->think_ns, REPORT_MAX_NS),
		.busy_permille = given->busy_permille,
		.aways = given->aways,
		.flags = given->flags,
	};
	__u64 passed, used;

	if (!gate->meter.awake) {
		wake(gate, now);
		vgpu_blind_wake(gate, &use, now);
	}
	passed = vgpu_min(now - gate->meter.reported_at, REPORT_MAX_NS);
	gate->meter.reported_at = now;
	used = measure(gate, &use, passed, now);
	gate->instance->usage.busy_ns += used;
	trace_used(gate->instance, used, now);
	/* Accounts can wait for the device's figure, and limits cannot. */
	if (has_just_begun(gate, &use, now))
		used = vgpu_max(used, use.run_ns);
	*late_ns = vgpu_blind_settle(gate, &use, used, now);
	judge(gate, &use, used, passed, now);
	/* Each change of who is awake may bring new orders for all. */
	if ((use.flags & VGPU_USE_RESTING) &&
	    now > gate->meter.woke_at + LAG_NS)
		vgpu_use_rest(gate);
	return used;
}
