/* SPDX-License-Identifier: MIT */
/*
 * A CUDA driver with no hardware, and no locks of its own. It
 * tests the logic of our libraries, and proves nothing about a real card.
 */
#ifndef VGPU_FAKE_H
#define VGPU_FAKE_H

#include "libvgpu/cuda/abi.h"

#define FAKE(name, ...)        \
	int name(__VA_ARGS__); \
	int name(__VA_ARGS__)

#define FAKE_DEVICES 2
#define FAKE_MEMORY_BYTES (64 * GIB)

struct context {
	int device;
	unsigned int retains;
	struct stream {
		struct context *context;
		uint64_t busy_until;
		unsigned int sm_count; /* 0 unless it is a green context's */
		struct graph *capture;
	} legacy;
};

struct graph {
	uint64_t ns, bytes;
};

extern __thread struct context *fake_current;

struct stream *fake_stream(struct stream *stream);
void fake_run(struct stream *stream, uint64_t ns);
/* Pools give back what they do not use. */
void fake_synchronized(void);
int fake_list_memory(uintptr_t card, unsigned int *count, void *list);

#endif
