/* SPDX-License-Identifier: MIT */
/*
 * Sums the time that a process's contexts spend on a card into a struct vgpu_use.
 * One residency lasts from the switch to a context until the switch away, with or
 * without work. What the program did meanwhile tells which: see struct demand.
 */
#ifndef NVIDIA_RESIDENCY_H
#define NVIDIA_RESIDENCY_H

#include "libvgpu/nvidia/demand.h"

#include "kmod/uapi/vgpu.h"

struct residency {
	struct vgpu_use use;
	uint64_t turn_ns; /* the caller's to set */
	bool wants_load; /* likewise, by VGPU_LEASE_WANTS_LOAD */
	bool resident;
	uint64_t came_at, counted_until;
	uint64_t left_at; /* 0 if the time until the next residency says nothing */
	bool left_wanting;
	uint64_t drained_at; /* with rings, until its next residency; else 0 */
	uint64_t unsure_ns, load_read_at;
};

void residency_begin(struct residency *residency, struct demand *demand,
		     uint64_t time);
void residency_end(struct residency *residency, struct demand *demand,
		   uint64_t time);
/* Another's residency has begun, so ours is over even if its end was missed. */
void residency_displace(struct residency *residency);
/* Leaves out the wait for the next residency, and the rest of this one until @time. */
void residency_skip(struct residency *residency, uint64_t time);
/* All since the last call, but for how busy the card was. */
struct vgpu_use residency_take(struct residency *residency,
			       struct demand *demand, uint64_t now);

/* The first report after a rest, of the residencies in @use, which has covered that. */
struct vgpu_use residency_found(const struct vgpu_use *use);

/* Whether @use, which was just taken, needs a fresh figure of the card's load. */
bool residency_need_load(struct residency *residency,
			 const struct vgpu_use *use, uint64_t now);

#endif
