/* SPDX-License-Identifier: MIT */
/* The driver's objects, which a client knows only by their ids. */
#ifndef WORKER_CUDA_HANDLE_H
#define WORKER_CUDA_HANDLE_H

#include "daemon/worker/cuda/backend.h"

struct handle {
	struct object object;
	void *vendor;
	struct object *parent; /* that it is a part of */
};

/* For a type's destroy(), or as that where the driver has nothing to free. */
void handle_drop_parent(struct object *object);

/* Makes and names an object of @bytes that starts with a handle. */
void *handle_new(const struct object_type *type, size_t bytes, uint32_t id,
		 void *vendor, struct object *parent);
/* The driver's handle; NULL unless @id names an object of @type. */
void *handle_find(uint32_t id, const struct object_type *type);

static inline void *handle_vendor(struct object *object)
{
	return container_of(object, struct handle, object)->vendor;
}

#endif
