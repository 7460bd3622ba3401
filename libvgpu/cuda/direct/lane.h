/* SPDX-License-Identifier: MIT */
/*
 * What is in flight on each stream. An event costs half a launch, so one marks
 * the end of a whole batch. Everything here needs the tenant's lock.
 */
#ifndef CUDA_LANE_H
#define CUDA_LANE_H

#include "libvgpu/util/util.h"

struct work {
	void *stream; /* never NULL */
	uint64_t key; /* of its estimate */
	uint64_t copy_bytes; /* between host and device */

	/* Set as it passes the gate */
	uint64_t expected_ns; /* 0 if unknown */
	uint64_t cost_ns;
	uint64_t started_at; /* 0 if the clock was not read */
};

uint64_t lane_estimate(uint64_t key);
bool lane_is_idle(void *stream);
/* Before work goes to @stream. */
void lane_prepare(void *stream);
/* From the thread that submitted it. Marks a batch that costs @mark_ns. */
void lane_add(const struct work *work, uint64_t mark_ns);
/* Unless @fully, only the streams that have no mark in flight. */
void lane_mark_all(bool fully);
/* Calls pace_completed() for what has ended; true if anything had. */
bool lane_poll(uint64_t now);

/* Before a stream, or a context that has our events, goes away. */
void lane_forget_stream(void *stream);
void lane_forget_context(void *context);

#endif
