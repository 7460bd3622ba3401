// SPDX-License-Identifier: MIT
#include "libvgpu/nvidia/conduct.h"

/* Shorter ones would crowd out the lulls that matter. */
#define CONDUCT_LULL_MIN_NS (50 * NSEC_PER_USEC)

static void conduct_sum(struct conduct *conduct, bool waits, uint64_t now)
{
	uint64_t ns = now - MIN(conduct->clocked_at, now);

	conduct->clocked_at += ns;
	if (conduct->stopped)
		return;
	conduct->sums.passed_ns += ns;
	if (waits)
		conduct->sums.waited_ns += ns;
	else if (conduct->lull_since)
		conduct->sums.lull_ns += ns;
}

void conduct_clock(struct conduct *conduct, uint64_t now)
{
	conduct_sum(conduct, conduct->waiters, now);
}

static void conduct_forget_lull(struct conduct *conduct)
{
	conduct->first = (conduct->first + 1) % CONDUCT_LULLS;
	conduct->count--;
}

static void conduct_end_lull(struct conduct *conduct, uint64_t now)
{
	uint64_t since = conduct->lull_since;

	conduct->lull_since = 0;
	if (!since || now < since + CONDUCT_LULL_MIN_NS)
		return;
	if (conduct->count == CONDUCT_LULLS)
		conduct_forget_lull(conduct);
	conduct->lulls[(conduct->first + conduct->count++) % CONDUCT_LULLS] =
		(struct conduct_lull){ since, now };
}

void conduct_launch(struct conduct *conduct, uint64_t now)
{
	conduct_clock(conduct, now);
	conduct_end_lull(conduct, now);
	conduct->sums.launched = true;
}

void conduct_begin_wait(struct conduct *conduct, uint64_t now)
{
	conduct_clock(conduct, now);
	conduct_end_lull(conduct, now);
	conduct->waiters++;
}

void conduct_end_wait(struct conduct *conduct, bool was_one, uint64_t now)
{
	conduct_sum(conduct, was_one, now);
	conduct->waiters--;
}

void conduct_begin_lull(struct conduct *conduct, uint64_t now)
{
	conduct_clock(conduct, now);
	if (!conduct->waiters && !conduct->lull_since)
		conduct->lull_since = now;
}

static uint64_t conduct_overlap(struct conduct_lull lull, uint64_t from,
				uint64_t until)
{
	from = MAX(from, lull.from);
	until = MIN(until, lull.until);
	return until - MIN(from, until);
}

uint64_t conduct_lull_ns(struct conduct *conduct, uint64_t from, uint64_t until)
{
	struct conduct_lull open = { conduct->lull_since, UINT64_MAX };
	uint64_t ns = open.from ? conduct_overlap(open, from, until) : 0;

	while (conduct->count) {
		struct conduct_lull lull = conduct->lulls[conduct->first];

		ns += conduct_overlap(lull, from, until);
		if (lull.until > until)
			break;
		conduct_forget_lull(conduct);
	}
	return ns;
}
