// SPDX-License-Identifier: MIT
#include "libvgpu/nvidia/visits.h"

/*
 * On an H200, a visit goes on for this long after its last kernel, and this much
 * passes between two visits.
 */
#define VISITS_OVERHEAD_NS (50 * NSEC_PER_USEC)
#define VISITS_SWITCH_NS (84 * NSEC_PER_USEC)

/* A program that launches and waits in a loop is back before this. */
#define VISITS_LULL_NS (500 * NSEC_PER_USEC)

/* The load is dear to read, so all processes together do it 20 times a second. */
#define VISITS_LOAD_PERIOD_NS (200 * NSEC_PER_MSEC)
#define VISITS_LOAD_UNSURE_NS (50 * NSEC_PER_MSEC)

/* The card rounds a turn up, and preempting a kernel takes a while. */
static bool visits_is_whole_turn(const struct visits *visits, uint64_t ns)
{
	return ns >= visits->turn_ns && ns <= visits->turn_ns +
							visits->turn_ns / 16 +
							250 * NSEC_PER_USEC;
}

void visits_begin(struct visits *visits, uint64_t time)
{
	uint64_t gap = time - MIN(visits->left_at, time);

	if (visits->left_at && visits->left_wanting)
		visits->use.queued_ns += gap;
	else if (visits->left_at)
		visits->use.away_ns += gap;
	visits->use.switch_ns += VISITS_OVERHEAD_NS + VISITS_SWITCH_NS;
	visits->resident = true;
	visits->came_at = time;
	visits->counted_until = time;
	visits->left_at = 0;
}

static void visits_count(struct visits *visits, struct conduct *conduct,
			 bool is_sure, uint64_t time)
{
	uint64_t from = visits->counted_until, idle_ns;

	if (!visits->resident || time <= from)
		return;
	idle_ns = is_sure ? 0 : conduct_lull_ns(conduct, from, time);
	visits->use.idle_ns += idle_ns;
	visits->use.run_ns += time - from - idle_ns;
	visits->use.sure_ns += is_sure ? time - from : 0;
	visits->counted_until = time;
}

void visits_end(struct visits *visits, struct conduct *conduct, uint64_t time)
{
	uint64_t ns = time - MIN(visits->came_at, time);
	uint64_t done_at = time - MIN(VISITS_OVERHEAD_NS, time);

	if (!visits->resident)
		return;
	visits_count(visits, conduct, visits_is_whole_turn(visits, ns),
		     done_at);
	visits->resident = false;
	visits->left_at = time;
	visits->left_wanting = ns >= visits->turn_ns &&
			       (visits_is_whole_turn(visits, ns) ||
				!conduct_lull_ns(conduct, time, time + 1));
}

void visits_displace(struct visits *visits)
{
	visits->resident = false;
}

void visits_skip(struct visits *visits, uint64_t time)
{
	visits->left_at = 0;
	visits->counted_until = MAX(visits->counted_until, time);
}

struct vgpu_use visits_take(struct visits *visits, struct conduct *conduct,
			    uint64_t now)
{
	struct conduct_sums sums;
	uint64_t launching_ns;
	struct vgpu_use use;

	visits_count(visits, conduct, false, now);
	conduct_clock(conduct, now);
	use = visits->use;
	sums = conduct->sums;
	visits->use = (struct vgpu_use){ 0 };
	conduct->sums = (struct conduct_sums){ 0 };

	if (conduct->lull_since && now > conduct->lull_since + VISITS_LULL_NS)
		use.flags = VGPU_USE_LULL;
	use.think_ns = sums.passed_ns - sums.waited_ns;
	launching_ns = use.think_ns - sums.lull_ns;
	use.sure_ns =
		MAX(use.sure_ns, use.run_ns - MIN(launching_ns, use.run_ns));
	/* A program need not wait for its last work before it goes quiet. */
	if (!sums.launched && !sums.waited_ns && !use.switch_ns) {
		use.idle_ns += use.run_ns - use.sure_ns;
		use.run_ns = use.sure_ns;
	}
	return use;
}

bool visits_need_load(struct visits *visits, const struct vgpu_use *use,
		      uint64_t now)
{
	/* Even a wait may be for something other than the card's processors. */
	uint64_t ns = use->run_ns + use->idle_ns - use->sure_ns * 3 / 4;

	visits->unsure_ns += ns;
	if (!ns || (visits->load_read_at &&
		    (visits->unsure_ns < VISITS_LOAD_UNSURE_NS ||
		     now - visits->load_read_at < VISITS_LOAD_PERIOD_NS)))
		return false;
	visits->unsure_ns = 0;
	visits->load_read_at = now;
	return true;
}
