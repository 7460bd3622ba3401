/* SPDX-License-Identifier: MIT */
/*
 * When an isolated tenant has rung its doorbell. That is all that its worker
 * knows of its launches and waits. The caller locks.
 */
#ifndef NVIDIA_RINGS_H
#define NVIDIA_RINGS_H

#include "libvgpu/base/util.h"

#define RINGS_BURSTS 1024

struct rings {
	uint64_t bursts_ns;
	unsigned int first, count;
	struct rings_burst {
		uint64_t from, until;
	} bursts[RINGS_BURSTS];
};

void rings_add(struct rings *rings, uint64_t now);
/* About when the last one before @time was, or 0. Forgets those before that. */
uint64_t rings_last(struct rings *rings, uint64_t time);
/* The time within bursts since the last call, in which it was surely launching. */
uint64_t rings_take_ns(struct rings *rings);

#endif
