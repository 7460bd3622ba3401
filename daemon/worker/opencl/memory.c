// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/worker/opencl/memory.h"

/* The client deals with the host's side, and gives no pointers. */
#define MEMORY_FLAGS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)

struct list memories = { &memories, &memories };
static bool all_dropped;

static void memory_destroy(struct object *object)
{
	struct memory *memory = container_of(object, struct memory, object);

	if (memory->mem)
		cl->clReleaseMemObject(memory->mem);
	list_del(&memory->link);
	replica_free(&memory->copy);
	backend_uncharge_buffer(memory->charged);
	if (memory->parent)
		object_put(&memory->parent->object);
}

static void sampler_destroy(struct object *object)
{
	recipe_forget(&container_of(object, struct sampler, object)->recipe);
}

const struct object_type memory_type = { memory_destroy };
const struct object_type sampler_type = { sampler_destroy };

static struct memory *memory_new(cl_mem_object_type type, uint64_t flags,
				 struct memory *parent)
{
	struct memory *memory = object_new(&memory_type, sizeof(*memory));

	list_add_tail(&memory->link, &memories);
	memory->type = type;
	memory->flags = flags & MEMORY_FLAGS;
	memory->element_bytes = 1;
	memory->parent = parent;
	if (parent)
		object_get(&parent->object);
	return memory;
}

static cl_mem memory_make(const struct memory *memory, cl_int *err)
{
	cl_buffer_region region = { memory->offset, memory->region[0] };
	cl_mem parent = memory->parent ? memory->parent->mem : NULL;
	cl_image_desc shape = memory->shape;

	shape.buffer = parent;
	if (memory_is_image(memory))
		return cl->clCreateImage(vendor.context, memory->flags,
					 &memory->format, &shape, NULL, err);
	if (parent)
		return cl->clCreateSubBuffer(parent, memory->flags,
					     CL_BUFFER_CREATE_TYPE_REGION,
					     &region, err);
	return cl->clCreateBuffer(vendor.context, memory->flags, region.size,
				  NULL, err);
}

cl_int memory_borrow(struct memory *memory)
{
	cl_int err = CL_SUCCESS;

	while (!err && !memory->mem) {
		struct memory *eldest = memory;

		while (eldest->parent && !eldest->parent->mem)
			eldest = eldest->parent;
		eldest->mem = memory_make(eldest, &err);
		if (!eldest->mem)
			err = err ?: CL_OUT_OF_RESOURCES;
	}
	return err;
}

static void memory_drop(struct memory *memory)
{
	if (memory->mem)
		cl->clReleaseMemObject(memory->mem);
	memory->mem = NULL;
	object_renew(&memory->object);
}

void memory_give_back(struct memory *memory)
{
	for (; all_dropped && memory; memory = memory->parent)
		memory_drop(memory);
}

void memory_drop_all(void)
{
	struct memory *memory;

	all_dropped = true;
	memory_for_each(memory)
		memory_drop(memory);
}

cl_int memory_make_all(void)
{
	struct memory *memory;
	cl_int err = CL_SUCCESS;

	all_dropped = false;
	memory_for_each(memory)
		err = err ?: memory_borrow(memory);
	return err;
}

static cl_int memory_charge(struct memory *memory, uint64_t bytes)
{
	if (!backend_charge_buffer(bytes))
		return CL_MEM_OBJECT_ALLOCATION_FAILURE;
	memory->charged += bytes;
	return CL_SUCCESS;
}

static void memory_answer(struct memory *memory, uint32_t ticket, uint32_t id,
			  cl_int err)
{
	memory_give_back(memory);
	backend_answer_data(ticket, err, memory->element_bytes, NULL, 0);
	if (err)
		object_put(&memory->object);
	else
		object_name(id, &memory->object);
}

void handle_create_buffer(const struct vgpu_cl_create_buffer *message)
{
	struct memory *memory =
		memory_new(CL_MEM_OBJECT_BUFFER, message->flags, NULL);

	memory->region[0] = message->bytes;
	memory_answer(memory, message->ticket, message->id,
		      memory_charge(memory, message->bytes) ?:
			      memory_borrow(memory));
}

void handle_create_sub_buffer(const struct vgpu_cl_create_sub_buffer *message)
{
	struct memory *parent = object_find(message->parent, &memory_type);
	struct memory *memory =
		memory_new(CL_MEM_OBJECT_BUFFER, message->flags, parent);

	memory->offset = message->offset;
	memory->region[0] = message->bytes;
	memory_answer(memory, message->ticket, message->id,
		      parent ? memory_borrow(memory) : CL_INVALID_MEM_OBJECT);
}

/* Only the driver knows whether the format exists, so it goes first. */
static cl_int memory_charge_image(struct memory *memory,
				  const struct vgpu_cl_create_image *message)
{
	uint64_t bytes = MAX(message->layers, 1);
	size_t actual = 0;
	cl_int err = cl->clGetImageInfo(memory->mem, CL_IMAGE_ELEMENT_SIZE,
					sizeof(memory->element_bytes),
					&memory->element_bytes, NULL);

	if (err || memory->parent)
		return err;
	for (int i = 0; i < 3; i++)
		if (__builtin_mul_overflow(bytes, MAX(message->size[i], 1),
					   &bytes))
			return CL_INVALID_IMAGE_SIZE;
	if (__builtin_mul_overflow(bytes, memory->element_bytes, &bytes))
		return CL_INVALID_IMAGE_SIZE;
	cl->clGetMemObjectInfo(memory->mem, CL_MEM_SIZE, sizeof(actual),
			       &actual, NULL);
	return memory_charge(memory, MAX(bytes, actual));
}

static void memory_set_region(struct memory *image,
			      const struct vgpu_cl_create_image *message)
{
	cl_mem_object_type type = image->type;
	size_t *region = image->region;

	region[0] = message->size[0];
	region[1] = message->size[1];
	region[2] = 1;
	if (type == CL_MEM_OBJECT_IMAGE1D)
		region[1] = 1;
	else if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
		region[1] = message->layers;
	else if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
		region[2] = message->layers;
	else if (type == CL_MEM_OBJECT_IMAGE3D)
		region[2] = message->size[2];
}

void handle_create_image(const struct vgpu_cl_create_image *message)
{
	struct memory *parent = object_find(message->buffer, &memory_type);
	struct memory *memory =
		memory_new(message->type, message->flags, parent);
	cl_int err = CL_INVALID_IMAGE_DESCRIPTOR;

	memory->format = (cl_image_format){ message->channel_order,
					    message->channel_type };
	memory->shape = (cl_image_desc){
		.image_type = message->type,
		.image_width = message->size[0],
		.image_height = message->size[1],
		.image_depth = message->size[2],
		.image_array_size = message->layers,
	};
	memory_set_region(memory, message);
	if (memory_is_image(memory) &&
	    !!parent == (message->type == CL_MEM_OBJECT_IMAGE1D_BUFFER))
		err = memory_borrow(memory);
	memory_answer(memory, message->ticket, message->id,
		      err ?: memory_charge_image(memory, message));
}

static cl_sampler sampler_create(const struct vgpu_cl_create_sampler *message,
				 cl_int *err)
{
	return cl->clCreateSampler(vendor.context, message->normalized,
				   message->addressing, message->filter, err);
}

static void *sampler_make(struct recipe *recipe, cl_int *err)
{
	return sampler_create(
		&container_of(recipe, struct sampler, recipe)->message, err);
}

static void sampler_release(void *handle)
{
	cl->clReleaseSampler(handle);
}

static const struct recipe_ops sampler_ops = { sampler_make, sampler_release };

void handle_create_sampler(const struct vgpu_cl_create_sampler *message)
{
	struct sampler *sampler;
	cl_int err;
	cl_sampler made = sampler_create(message, &err);

	if (!err) {
		sampler = object_new(&sampler_type, sizeof(*sampler));
		sampler->sampler = made;
		sampler->message = *message;
		recipe_keep(&sampler->recipe, &sampler_ops, &sampler->sampler);
		object_name(message->id, &sampler->object);
	}
	backend_answer(message->ticket, err);
}
