/* SPDX-License-Identifier: MIT */
/*
 * What a program's calls show of its work. While it waits, it has some. In a
 * lull, from the end of a wait for all of it until the next launch, it most
 * likely has none. The caller locks.
 */
#ifndef NVIDIA_DEMAND_H
#define NVIDIA_DEMAND_H

#include "libvgpu/nvidia/rings.h"

#define DEMAND_LULLS 512

/* Sums of time in which the work was not stopped. */
struct demand_sums {
	uint64_t passed_ns, waited_ns, lull_ns;
	bool launched;
};

struct demand {
	struct demand_sums sums; /* the caller takes them, and clears them */
	uint64_t running_ns; /* all that has ever passed in them */
	uint64_t clocked_at;
	bool stopped; /* the caller's to set, after demand_clock() */
	bool blind; /* likewise: some of its work comes with no call that we hear */
	struct rings *rings; /* likewise, if it is blind but for its doorbell */
	unsigned int waiters;
	uint64_t lull_since; /* 0 outside of one */

	unsigned int first, count;
	struct demand_lull {
		uint64_t from, until;
	} lulls[DEMAND_LULLS];
};

/* Brings the sums up to date. */
void demand_clock(struct demand *demand, uint64_t now);
void demand_launch(struct demand *demand, uint64_t now);
void demand_begin_wait(struct demand *demand, uint64_t now);
/* If it was no wait after all, what has not been clocked of it is left out. */
void demand_end_wait(struct demand *demand, bool was_one, uint64_t now);
void demand_begin_lull(struct demand *demand, uint64_t now);
/* How much of that time lay in lulls. Forgets the lulls before it. */
uint64_t demand_lull_ns(struct demand *demand, uint64_t from, uint64_t until);

#endif
