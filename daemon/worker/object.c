// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/worker/log.h"
#include "daemon/worker/object.h"
#include "libvgpu/wire/opencl.h"

/* Clients use the lowest ids first, so few of its pages are ever touched. */
static struct object *objects[VGPU_CL_IDS_MAX];
static uint64_t serials;

void *object_new(const struct object_type *type, size_t bytes)
{
	struct object *object = must_have(calloc(1, bytes));

	*object = (struct object){ type, ++serials, 1 };
	return object;
}

void object_put(struct object *object)
{
	if (!object || --object->refs)
		return;
	object->type->destroy(object);
	free(object);
}

void object_name(uint32_t id, struct object *object)
{
	struct object *old;

	if (!id || id >= ARRAY_SIZE(objects))
		log_fatal("the client used the id %u, which is out of range",
			  id);
	old = objects[id];
	objects[id] = object;
	object_put(old);
}

void object_forget(uint32_t id)
{
	object_name(id, NULL);
}

void *object_find(uint32_t id, const struct object_type *type)
{
	struct object *object = id < ARRAY_SIZE(objects) ? objects[id] : NULL;

	return object && object->type == type ? object : NULL;
}
