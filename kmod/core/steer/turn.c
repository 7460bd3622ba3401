// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The orders for each gate of a steered device: how long its turn is, how often
 * it reports, and for how long it stops.
 *
 * Every switch costs the device time, so greedy instances get long turns. A
 * light instance waits for a whole round each time that it has work, so beside
 * one the round is as short as the device's own.
 */
#include "internal.h"

#define TURN_SHORT_NS (2048 * VGPU_US)
#define TURN_MIN_NS (500 * VGPU_US)
#define ROUND_NS (80 * VGPU_MS)
/* A capped instance waits for its turn on top of its pause. */
#define ROUND_CAPPED_NS (24 * VGPU_MS)

/* So the reports of all gates together come at a bounded rate. */
#define REPORT_EACH_NS (2500 * VGPU_US)
/*
 * Each process reads all others' switches, so among many a report costs more.
 */
#define REPORT_MANY 8
#define REPORT_MIN_NS (10 * VGPU_MS)
#define REPORT_MAX_NS (100 * VGPU_MS)
#define REPORT_ALONE_NS (25 * VGPU_MS)
/* Light equals need no orders, and each report takes a processor from them. */
#define REPORT_LIGHT_NS (50 * VGPU_MS)

/* Under a cap, a run and the pause after it take about this long together. */
#define CAP_PERIOD_NS (25 * VGPU_MS)
#define CAP_RUN_MIN_NS VGPU_MS

/* In reports. A hold lapses unless the reports of others renew it. */
#define HOLD_REPORTS 4
#define HOLD_RENEW_REPORTS 2
/*
 * Below a light instance, one neighbour has stopped before the next one starts.
 */
#define HANDOVER_NS (400 * VGPU_US)

__u64 vgpu_turn_report_ns(const struct vgpu_steer *steer)
{
	__u64 gates = steer->awake_gates, ns = gates * REPORT_EACH_NS;
	__u64 least = gates < 2 ? REPORT_ALONE_NS : REPORT_MIN_NS;

	if (!steer->load.contended)
		least = REPORT_LIGHT_NS;
	if (gates > REPORT_MANY)
		ns = ns * gates / REPORT_MANY;
	return vgpu_min(vgpu_max(ns, least), REPORT_MAX_NS);
}

/* A capped instance runs from one report to the next. */
static __u64 report_ns(const struct vgpu_steer_instance *instance,
		       const struct vgpu_steer_load *load)
{
	__u64 cap = vgpu_policy_cap(instance->member);
	__u64 ns = vgpu_max(vgpu_div(CAP_PERIOD_NS * cap, VGPU_CAP_WHOLE),
			    vgpu_excess(load->awake, 1) * REPORT_EACH_NS);

	if (cap == VGPU_CAP_WHOLE)
		return instance->steer->report_ns;
	return vgpu_min(vgpu_max(ns, CAP_RUN_MIN_NS),
			instance->steer->report_ns);
}

static __u64 turn_ns(const struct vgpu_steer_gate *gate,
		     const struct vgpu_steer_load *load)
{
	const struct vgpu_steer_instance *instance = gate->instance;
	__u64 timeslice_ns = instance->steer->timeslice_ns;
	__u64 ns = vgpu_min(TURN_SHORT_NS, timeslice_ns), usual;

	if (vgpu_is_outranked(instance, load))
		return TURN_MIN_NS;
	if (!gate->meter.greedy || instance->steer->awake_gates < 2)
		return vgpu_max(ns, TURN_MIN_NS);
	if (!load->short_round) {
		usual = vgpu_div(load->capped ? ROUND_CAPPED_NS : ROUND_NS,
				 load->greedy);
		ns = vgpu_max(ns, vgpu_min(usual, timeslice_ns));
	}
	usual = vgpu_max(vgpu_div(load->greedy_shares, load->greedy),
			 load->light_share);
	ns = vgpu_div(ns * instance->share, usual * instance->greedy_gates);
	return vgpu_max(ns, TURN_MIN_NS);
}

/*
 * A new turn costs a call to the device, and upsets the round that is under
 * way.
 */
static void set_turn(struct vgpu_steering *orders, __u64 ns)
{
	__u64 old = orders->turn_us * VGPU_US;

	if (ns > old + old / 16 || ns < old - old / 16)
		orders->turn_us = vgpu_div(ns, VGPU_US);
}

static void set_pause(struct vgpu_steer_gate *gate,
		      const struct vgpu_steer_load *load, __u64 now)
{
	const struct vgpu_steer_instance *instance = gate->instance;
	__u64 report = instance->steer->report_ns;
	__u64 until = instance->throttled_until;

	if (instance->held) {
		if (gate->paused_until > now + HOLD_RENEW_REPORTS * report &&
		    gate->paused_until >= gate->video_until)
			return;
		until = now + HOLD_REPORTS * report;
	} else if (!until && vgpu_is_outranked(instance, load)) {
		until = vgpu_min(gate->paused_until, now + HANDOVER_NS);
	}
	until = vgpu_max(until, gate->video_until);
	if (vgpu_max(until, now) == vgpu_max(gate->paused_until, now))
		return;
	gate->paused_until = vgpu_max(until, now);
	gate->orders.pause_us = vgpu_div(vgpu_excess(until, now), VGPU_US);
	gate->orders.pauses++;
}

void vgpu_turn_pause(struct vgpu_steer_instance *instance,
		     const struct vgpu_steer_load *load, __u64 now)
{
	struct vgpu_steer_gate *gate;

	for (gate = instance->gates; gate; gate = gate->next)
		if (gate->meter.awake || now < gate->video_until)
			set_pause(gate, load, now);
	for (gate = instance->gates; gate; gate = gate->next)
		instance->steer->ops->changed(gate);
}

__u64 vgpu_turn_order(struct vgpu_steer_instance *instance,
		      const struct vgpu_steer_load *load, __u64 now)
{
	__u32 report_us = vgpu_div(report_ns(instance, load), VGPU_US);
	struct vgpu_steer_gate *gate;
	__u64 turns_ns = 0;

	for (gate = instance->gates; gate; gate = gate->next) {
		if (!gate->meter.awake)
			continue;
		gate->orders.report_us = report_us;
		set_turn(&gate->orders, turn_ns(gate, load));
		turns_ns += gate->orders.turn_us * VGPU_US;
	}
	vgpu_turn_pause(instance, load, now);
	return turns_ns;
}
