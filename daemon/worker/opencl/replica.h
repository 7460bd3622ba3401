/* SPDX-License-Identifier: MIT */
/* Host memory for the contents of a buffer or an image that is paged. */
#ifndef WORKER_REPLICA_H
#define WORKER_REPLICA_H

#include "daemon/worker/opencl/vendor.h"

struct replica {
	void *data; /* NULL if there is none */
	cl_mem pinned; /* the driver's buffer that @data maps, or NULL */
};

/* Keeps the memory that @replica has already. False if the host has none. */
bool replica_make(struct replica *replica, size_t bytes);
void replica_free(struct replica *replica);
/* Makes it outlast the driver's context. After a failure it is as it was. */
bool replica_detach(struct replica *replica, size_t bytes);

#endif
