// SPDX-License-Identifier: MIT
#include "libvgpu/nvidia/residency.h"

/*
 * On an H200, a residency goes on for this long after its last kernel, and this
 * much passes between two of them.
 */
#define RESIDENCY_OVERHEAD_NS (50 * NSEC_PER_USEC)
#define RESIDENCY_SWITCH_NS (84 * NSEC_PER_USEC)

/* A program that launches and waits in a loop is back before this. */
#define RESIDENCY_LULL_NS (500 * NSEC_PER_USEC)

/* The trace may put the end of its work so long after the program has seen that. */
#define RESIDENCY_SKEW_NS (200 * NSEC_PER_USEC)

/* The load is dear to read, so all processes together do it 20 times a second. */
#define RESIDENCY_LOAD_PERIOD_NS (200 * NSEC_PER_MSEC)
#define RESIDENCY_LOAD_UNSURE_NS (50 * NSEC_PER_MSEC)

/* The card rounds a turn up, and preempting a kernel takes a while. */
static bool residency_is_whole_turn(const struct residency *residency,
				    uint64_t ns)
{
	return ns >= residency->turn_ns &&
	       ns <= residency->turn_ns + residency->turn_ns / 16 +
			       250 * NSEC_PER_USEC;
}

/*
 * A program that has left the card with no work thinks until its last ring before it
 * is back. From then on it is taken to wait.
 */
static void residency_count_rings(struct residency *residency,
				  struct demand *demand, uint64_t time)
{
	uint64_t last = demand->rings ? rings_last(demand->rings, time) : 0;

	if (residency->drained_at && last > residency->drained_at)
		residency->use.think_ns += last - residency->drained_at;
	residency->drained_at = 0;
}

/* Whether it has left the card with no work, and not rung since. */
static bool residency_is_silent(const struct residency *residency,
				struct demand *demand, uint64_t now)
{
	uint64_t drained_at = residency->drained_at, last;

	if (!drained_at || now <= drained_at + RESIDENCY_LULL_NS)
		return false;
	last = rings_last(demand->rings, now);
	return last < residency->came_at ||
	       last + RESIDENCY_SKEW_NS < drained_at;
}

void residency_begin(struct residency *residency, struct demand *demand,
		     uint64_t time)
{
	uint64_t gap = time - MIN(residency->left_at, time);

	residency_count_rings(residency, demand, time);
	if (residency->left_at && residency->left_wanting) {
		residency->use.queued_ns += gap;
	} else if (residency->left_at) {
		residency->use.away_ns += gap;
		residency->use.aways++;
	}
	residency->use.switch_ns += RESIDENCY_OVERHEAD_NS + RESIDENCY_SWITCH_NS;
	residency->resident = true;
	residency->came_at = time;
	residency->counted_until = time;
	residency->left_at = 0;
}

static void residency_count(struct residency *residency, struct demand *demand,
			    bool is_sure, uint64_t time)
{
	uint64_t from = residency->counted_until, idle_ns;

	if (!residency->resident || time <= from)
		return;
	idle_ns = is_sure ? 0 : demand_lull_ns(demand, from, time);
	residency->use.idle_ns += idle_ns;
	residency->use.run_ns += time - from - idle_ns;
	residency->use.sure_ns += is_sure ? time - from : 0;
	residency->counted_until = time;
}

void residency_end(struct residency *residency, struct demand *demand,
		   uint64_t time)
{
	uint64_t ns = time - MIN(residency->came_at, time);
	uint64_t done_at = time - MIN(RESIDENCY_OVERHEAD_NS, time);
	bool is_whole = residency_is_whole_turn(residency, ns);

	if (!residency->resident)
		return;
	residency_count(residency, demand, is_whole, done_at);
	residency->resident = false;
	residency->left_at = time;
	if (demand->rings && !is_whole)
		residency->drained_at = done_at;
	residency->left_wanting =
		ns >= residency->turn_ns &&
		(is_whole || !demand_lull_ns(demand, time, time + 1));
}

void residency_displace(struct residency *residency)
{
	residency->resident = false;
}

void residency_skip(struct residency *residency, uint64_t time)
{
	residency->left_at = residency->drained_at = 0;
	residency->counted_until = MAX(residency->counted_until, time);
}

struct vgpu_use residency_take(struct residency *residency,
			       struct demand *demand, uint64_t now)
{
	struct demand_sums sums;
	uint64_t unwaited_ns, known_ns, launching_ns;
	struct vgpu_use use;

	residency_count(residency, demand, false, now);
	demand_clock(demand, now);
	use = residency->use;
	sums = demand->sums;
	residency->use = (struct vgpu_use){ 0 };
	demand->sums = (struct demand_sums){ 0 };

	if (demand->lull_since && now > demand->lull_since + RESIDENCY_LULL_NS)
		use.flags = VGPU_USE_LULL;
	if (residency_is_silent(residency, demand, now))
		use.flags = VGPU_USE_LULL;
	if (demand->blind)
		use.flags |= demand->rings ? VGPU_USE_RUNG : VGPU_USE_BLIND;
	unwaited_ns = sums.passed_ns - sums.waited_ns;
	known_ns = demand->rings ? rings_take_ns(demand->rings) : unwaited_ns;
	use.think_ns = MAX(use.think_ns, known_ns);
	launching_ns = unwaited_ns - sums.lull_ns;
	use.sure_ns =
		MAX(use.sure_ns, use.run_ns - MIN(launching_ns, use.run_ns));
	/* A program need not wait for its last work before it goes quiet. */
	if (!demand->blind && !sums.launched && !sums.waited_ns &&
	    !use.switch_ns) {
		use.idle_ns += use.run_ns - use.sure_ns;
		use.run_ns = use.sure_ns;
	}
	return use;
}

struct vgpu_use residency_found(const struct vgpu_use *use)
{
	return (struct vgpu_use){ .idle_ns = use->run_ns + use->idle_ns,
				  .flags = use->flags | VGPU_USE_LULL };
}

bool residency_need_load(struct residency *residency,
			 const struct vgpu_use *use, uint64_t now)
{
	/* Even a wait may be for something other than the card's processors. */
	uint64_t ns = use->run_ns + use->idle_ns - use->sure_ns * 3 / 4;
	bool is_first = !residency->load_read_at;

	residency->unsure_ns += ns;
	if (!is_first &&
	    now - residency->load_read_at < RESIDENCY_LOAD_PERIOD_NS)
		return false;
	if (!residency->wants_load &&
	    (!ns ||
	     (!is_first && residency->unsure_ns < RESIDENCY_LOAD_UNSURE_NS)))
		return false;
	residency->unsure_ns = 0;
	residency->load_read_at = now;
	return true;
}
