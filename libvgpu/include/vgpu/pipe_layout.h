/* SPDX-License-Identifier: MIT */
/* A pipe's memory, for the host and the device: 32-bit words, and then its slots. */
#ifndef VGPU_PIPE_LAYOUT_H
#define VGPU_PIPE_LAYOUT_H

#define VGPU_PIPE_SLOTS_MAX 512

/* The runtime sets these four before each run, and zeroes the rest. */
#define VGPU_PIPE_SLOTS 0
#define VGPU_PIPE_SLOT_BYTES 1
#define VGPU_PIPE_PRODUCERS 2 /* groups */
#define VGPU_PIPE_PATIENCE 3 /* how long it may stand still, in rounds */

#define VGPU_PIPE_CLOSED 4 /* so many producers have finished */
#define VGPU_PIPE_BROKEN 5 /* a wait has run out */
#define VGPU_PIPE_WAITED \
	6 /* rounds in all: for a free slot, then for a full one */
#define VGPU_PIPE_TICKETS 32 /* given to producers; 32 words on, to consumers */
#define VGPU_PIPE_TURNS \
	128 /* for each slot, how often it was filled or emptied */
#define VGPU_PIPE_TAGS (VGPU_PIPE_TURNS + VGPU_PIPE_SLOTS_MAX)
#define VGPU_PIPE_WORDS (VGPU_PIPE_TAGS + VGPU_PIPE_SLOTS_MAX)

#define VGPU_PIPE_POLLS_PER_ROUND 64
#define VGPU_PIPE_ALIGNMENT 128

#endif
