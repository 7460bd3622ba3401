// SPDX-License-Identifier: MIT
#include "daemon/worker/cuda/handle.h"

void handle_drop_parent(struct object *object)
{
	object_put(container_of(object, struct handle, object)->parent);
}

void *handle_new(const struct object_type *type, size_t bytes, uint32_t id,
		 void *vendor, struct object *parent)
{
	struct handle *handle = object_new(type, bytes);

	handle->vendor = vendor;
	handle->parent = object_get(parent);
	object_name(id, &handle->object);
	return handle;
}

void *handle_find(uint32_t id, const struct object_type *type)
{
	struct object *object = object_find(id, type);

	return object ? handle_vendor(object) : NULL;
}
