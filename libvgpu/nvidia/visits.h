/* SPDX-License-Identifier: MIT */
/*
 * Sums a process's visits to a card into a struct vgpu_use. A visit lasts from
 * the switch to one of its contexts until the switch away, with or without work.
 * What the program did meanwhile tells which: see struct conduct.
 */
#ifndef NVIDIA_VISITS_H
#define NVIDIA_VISITS_H

#include "libvgpu/nvidia/conduct.h"

#include "kmod/uapi/vgpu.h"

struct visits {
	struct vgpu_use use;
	uint64_t turn_ns; /* the caller's to set */
	bool resident;
	uint64_t came_at, counted_until;
	uint64_t left_at; /* 0 if the time until the next visit says nothing */
	bool left_wanting;
	uint64_t unsure_ns, load_read_at;
};

void visits_begin(struct visits *visits, uint64_t time);
void visits_end(struct visits *visits, struct conduct *conduct, uint64_t time);
/* Another's visit has begun, so ours is over even if its end was missed. */
void visits_displace(struct visits *visits);
/* Leaves out the wait for the next visit, and the rest of this one until @time. */
void visits_skip(struct visits *visits, uint64_t time);
/* All since the last call, but for how busy the card was. */
struct vgpu_use visits_take(struct visits *visits, struct conduct *conduct,
			    uint64_t now);

/* Whether @use, which was just taken, needs a fresh figure of the card's load. */
bool visits_need_load(struct visits *visits, const struct vgpu_use *use,
		      uint64_t now);

#endif
