/* SPDX-License-Identifier: MIT */
/* The client's windows, as the worker maps them. */
#ifndef WORKER_WINDOW_H
#define WORKER_WINDOW_H

#include "daemon/worker/opencl/backend.h"

struct window {
	struct object object;
	char *data;
	uint64_t bytes;
	bool ready; /* pinning has ended, whether it worked or not */
	cl_mem pin;
	void *pin_mapping;
	uint32_t ticket; /* to answer once it is unmapped */
	struct job job;
};

struct window *window_find(uint32_t id);

#endif
