/* SPDX-License-Identifier: MIT */
/* Buffers, images and samplers. */
#ifndef WORKER_MEMORY_H
#define WORKER_MEMORY_H

#include "daemon/worker/opencl/backend.h"

struct memory {
	struct object object;
	cl_mem mem;
	cl_mem_object_type type;
	size_t element_bytes; /* 1 in a buffer */
	size_t region[3]; /* all of it, in elements */
	bool is_scrubbed, in_scrub;
	const struct command *scrubber; /* a fill of it that is in flight */
	cl_int scrub_error;
	uint64_t charged;
	struct memory *parent; /* whose storage it shares */
};

struct sampler {
	struct object object;
	cl_sampler sampler;
};

extern const struct object_type memory_type, sampler_type;

static inline bool memory_is_image(const struct memory *memory)
{
	return memory->type != CL_MEM_OBJECT_BUFFER;
}

#endif
