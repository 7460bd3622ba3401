/* SPDX-License-Identifier: MIT */
/*
 * The tenant's doorbell is plain memory. A thread of ours sees a channel's put
 * pointer move, and rings the real one. After a while without work it has the
 * client trap the next write to its doorbell, and sleeps.
 *
 * All of these need the loop's lock.
 */
#ifndef ISOLATED_DOORBELL_H
#define ISOLATED_DOORBELL_H

#include "libvgpu/nvidia/steerer.h"
#include "libvgpu/nvidia/vidmem.h"

/* Opens the real doorbell, which has that @class, unless it is open. */
bool doorbell_open(uint32_t class, struct steerer *steerer);

bool doorbell_has_room(void);
/* Takes over the reference to @memory, in which @put lies. */
void doorbell_add(uint32_t client, uint32_t channel, struct vidmem *memory,
		  const uint32_t *put);
/* What names the channel at the doorbell. It is not rung for until that is known. */
void doorbell_set_token(uint32_t client, uint32_t channel, uint32_t token);
uint64_t doorbell_count_rings(void);
/* After anything has been freed. */
void doorbell_forget_freed(void);

/* The client's notices of those names */
void doorbell_armed(void);
void doorbell_wake(void);
/* Asks the client for a rest if it is time. Returns when to be called again. */
uint64_t doorbell_review(uint64_t now);

#endif
