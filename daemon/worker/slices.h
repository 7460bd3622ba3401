/* SPDX-License-Identifier: MIT */
/* Where the device is the host's own processors, a slice is some of them. */
#ifndef WORKER_SLICES_H
#define WORKER_SLICES_H

#include <stdint.h>

/*
 * Divides the processors that this process may use, and returns the number of
 * slices. The probe and the workers inherit the same ones, so they agree.
 */
unsigned int slices_init(void);
/* Moves every thread to @slices, a bit each or 0 for all. Cheap if it is there. */
void slices_enter(uint64_t slices);

/*
 * Keeps the driver's threads from preempting whoever wakes them. That thread
 * still holds the driver's locks, so on a shared processor they would only run
 * into those and switch back.
 */
void slices_batch_other_threads(void);

#endif
