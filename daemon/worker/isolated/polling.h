/* SPDX-License-Identifier: MIT */
/*
 * For how long a silent doorbell is polled before it rests. A burst of rings ends
 * with a silence of POLLING_MAX_NS. Polling lasts twice as long as this burst or the
 * last one, so it bridges their gaps, and a short burst costs little processor time.
 */
#ifndef ISOLATED_POLLING_H
#define ISOLATED_POLLING_H

#include "libvgpu/base/util.h"

#define POLLING_MIN_NS (250 * NSEC_PER_USEC)
#define POLLING_MAX_NS (50 * NSEC_PER_MSEC)

struct polling {
	uint64_t began_at, rung_at; /* the burst's first ring, and its last */
	uint64_t last_burst_ns;
};

/* A program's start is taken for a long burst. */
static inline struct polling polling_start(uint64_t now)
{
	return (struct polling){ now, now, POLLING_MAX_NS };
}

static inline void polling_note_ring(struct polling *polling, uint64_t now)
{
	if (now - polling->rung_at >= POLLING_MAX_NS) {
		polling->last_burst_ns = polling->rung_at - polling->began_at;
		polling->began_at = now;
	}
	polling->rung_at = now;
}

static inline uint64_t polling_ends_at(const struct polling *polling)
{
	uint64_t burst_ns = MAX(polling->rung_at - polling->began_at,
				polling->last_burst_ns);

	return polling->rung_at +
	       MIN(MAX(2 * burst_ns, POLLING_MIN_NS), POLLING_MAX_NS);
}

#endif
