// SPDX-License-Identifier: MIT
/* clSetKernelArg. The driver judges the first argument of each size or sort. */
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/kernel.h"
#include "libvgpu/opencl/memory.h"
#include "libvgpu/opencl/sampler.h"
#include "libvgpu/util/hash.h"

#define ARGUMENT_VALUE_MAX (64 * KIB)

static cl_int argument_ask(cl_kernel kernel, cl_uint index,
			   struct vgpu_cl_arg arg, const void *value)
{
	size_t bytes = vgpu_cl_arg_size(&arg, kernel->function->kinds[index]);
	uint8_t *encoded = calloc(1, bytes);
	struct vgpu_cl_check_arg check = {
		.header.opcode = VGPU_CL_CHECK_ARG,
		.kernel = kernel->function->object.id,
		.index = index,
		.args = encoded,
		.args_count = bytes,
	};
	cl_int err;

	if (!encoded)
		return CL_OUT_OF_HOST_MEMORY;
	memcpy(encoded, &arg, sizeof(arg));
	if (value)
		memcpy(encoded + sizeof(arg), value, arg.bytes);
	err = link_request(kernel->object.link, &check, NULL);
	free(encoded);
	return err;
}

static cl_int argument_resize(cl_kernel kernel, cl_uint index, size_t before,
			      size_t after)
{
	size_t start = kernel->offsets[index];
	uint8_t *args = kernel->args;

	if (after > before)
		args = realloc(args, kernel->args_bytes + after - before);
	if (!args)
		return CL_OUT_OF_HOST_MEMORY;
	memmove(args + start + after, args + start + before,
		kernel->args_bytes - start - before);
	memset(args + start + sizeof(struct vgpu_cl_arg), 0,
	       after - sizeof(struct vgpu_cl_arg));
	kernel->args = args;
	kernel->args_bytes += after - before;
	for (cl_uint i = index + 1; i < kernel->function->arg_count; i++)
		kernel->offsets[i] += after - before;
	return CL_SUCCESS;
}

static cl_int argument_store(cl_kernel kernel, cl_uint index,
			     struct vgpu_cl_arg arg, const void *value)
{
	char kind = kernel->function->kinds[index];
	size_t before = vgpu_cl_arg_size(kernel_arg(kernel, index), kind);
	size_t after = vgpu_cl_arg_size(&arg, kind);
	struct vgpu_cl_arg *place;

	if (before != after && argument_resize(kernel, index, before, after))
		return CL_OUT_OF_HOST_MEMORY;
	place = kernel_arg(kernel, index);
	kernel->unset -= !place->bytes;
	*place = arg;
	if (value)
		memcpy(place + 1, value, arg.bytes);
	return CL_SUCCESS;
}

static cl_int argument_set_value(cl_kernel kernel, cl_uint index, size_t bytes,
				 const void *value)
{
	uint32_t *accepted = &kernel->function->accepted[index];
	struct vgpu_cl_arg arg = { .bytes = bytes };

	if (!value)
		return CL_INVALID_ARG_VALUE;
	if (!bytes || bytes > ARGUMENT_VALUE_MAX)
		return CL_INVALID_ARG_SIZE;
	if (*accepted != bytes) {
		cl_int err = argument_ask(kernel, index, arg, value);

		if (err)
			return err;
		*accepted = bytes;
	}
	return argument_store(kernel, index, arg, value);
}

static cl_int argument_set_local(cl_kernel kernel, cl_uint index, size_t bytes,
				 const void *value)
{
	struct vgpu_cl_arg arg = { .bytes = MIN(bytes, UINT32_MAX) };
	uint32_t before = kernel_arg(kernel, index)->bytes;

	if (value)
		return CL_INVALID_ARG_VALUE;
	if (!bytes)
		return CL_INVALID_ARG_SIZE;
	if (before)
		kernel->local_hash -=
			vgpu_hash_word((uint64_t)index << 32, before);
	kernel->local_hash += vgpu_hash_word((uint64_t)index << 32, arg.bytes);
	return argument_store(kernel, index, arg, NULL);
}

/* The bit for its type and its access, which is what a driver looks at. */
static uint32_t argument_sort(cl_mem mem)
{
	unsigned int access;

	if (!mem)
		return 1U << 31;
	access = (mem->flags & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)) >> 1;
	return 1U << (4 * (mem->type - CL_MEM_OBJECT_BUFFER) + access);
}

static cl_int argument_set_memory(cl_kernel kernel, cl_uint index, size_t bytes,
				  const void *value)
{
	uint32_t *accepted = &kernel->function->accepted[index];
	struct vgpu_cl_arg arg = { .bytes = sizeof(uint64_t) };
	cl_mem mem = NULL;

	if (bytes != sizeof(cl_mem))
		return CL_INVALID_ARG_SIZE;
	if (value)
		memcpy(&mem, value, sizeof(cl_mem));
	if (mem && (!object_is(mem, &memory_type) ||
		    mem->object.link != kernel->object.link))
		return CL_INVALID_MEM_OBJECT;
	arg.object = mem ? mem->object.id : 0;
	if (!(*accepted & argument_sort(mem))) {
		cl_int err = argument_ask(kernel, index, arg, NULL);

		if (err)
			return err;
		*accepted |= argument_sort(mem);
	}
	return argument_store(kernel, index, arg, NULL);
}

static cl_int argument_set_sampler(cl_kernel kernel, cl_uint index,
				   size_t bytes, const void *value)
{
	struct vgpu_cl_arg arg = { .bytes = sizeof(uint64_t) };
	struct object *sampler;

	if (bytes != sizeof(cl_sampler))
		return CL_INVALID_ARG_SIZE;
	if (!value)
		return CL_INVALID_ARG_VALUE;
	memcpy(&sampler, value, sizeof(cl_sampler));
	if (!object_is(sampler, &sampler_type) ||
	    sampler->link != kernel->object.link)
		return CL_INVALID_SAMPLER;
	arg.object = sampler->id;
	return argument_store(kernel, index, arg, NULL);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes,
		      const void *value)
{
	if (!object_is(kernel, &kernel_type))
		return CL_INVALID_KERNEL;
	if (index >= kernel->function->arg_count)
		return CL_INVALID_ARG_INDEX;
	LINK_GUARD(kernel->object.link);
	switch (kernel->function->kinds[index]) {
	case VGPU_CL_ARG_MEMORY:
		return argument_set_memory(kernel, index, bytes, value);
	case VGPU_CL_ARG_LOCAL:
		return argument_set_local(kernel, index, bytes, value);
	case VGPU_CL_ARG_SAMPLER:
		return argument_set_sampler(kernel, index, bytes, value);
	default:
		return argument_set_value(kernel, index, bytes, value);
	}
}
