// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/opencl/command.h"
#include "daemon/worker/opencl/kernel.h"
#include "daemon/worker/opencl/memory.h"
#include "libvgpu/gate/estimate.h"

struct arg_reader {
	const uint8_t *at;
	size_t left;
};

static void kernel_destroy(struct object *object)
{
	struct kernel *kernel = container_of(object, struct kernel, object);

	cl->clReleaseKernel(kernel->kernel);
	object_put(&kernel->program->object);
	free(kernel->kinds);
	free(kernel->args);
}

const struct object_type kernel_type = { kernel_destroy };

/*
 * Drivers need not describe arguments, and most do not for a binary. But the
 * specification has each kind refuse a NULL in its own way.
 */
static char kernel_try_kind(cl_kernel kernel, cl_uint index)
{
	void *none = NULL;
	cl_int err;

	if (!cl->clSetKernelArg(kernel, index, 3 * sizeof(none), NULL))
		return VGPU_CL_ARG_LOCAL;
	if (!cl->clSetKernelArg(kernel, index, sizeof(none), NULL))
		return VGPU_CL_ARG_MEMORY;
	err = cl->clSetKernelArg(kernel, index, sizeof(none), &none);
	if (err == CL_INVALID_SAMPLER)
		return VGPU_CL_ARG_SAMPLER;
	if (err == CL_INVALID_MEM_OBJECT || err == CL_INVALID_ARG_VALUE)
		return VGPU_CL_ARG_MEMORY;
	return VGPU_CL_ARG_VALUE;
}

static char kernel_kind(cl_kernel kernel, cl_uint index)
{
	cl_kernel_arg_address_qualifier space;
	char type[16] = "";

	if (cl->clGetKernelArgInfo(kernel, index,
				   CL_KERNEL_ARG_ADDRESS_QUALIFIER,
				   sizeof(space), &space, NULL))
		return kernel_try_kind(kernel, index);
	cl->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME,
			       sizeof(type) - 1, type, NULL);
	if (!strcmp(type, "sampler_t"))
		return VGPU_CL_ARG_SAMPLER;
	if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
		return VGPU_CL_ARG_LOCAL;
	if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE)
		return VGPU_CL_ARG_MEMORY;
	/* A typedef can hide a sampler. */
	return kernel_try_kind(kernel, index) == VGPU_CL_ARG_SAMPLER ?
		       VGPU_CL_ARG_SAMPLER :
		       VGPU_CL_ARG_VALUE;
}

static struct kernel *kernel_new(struct program *program, cl_kernel made)
{
	struct kernel *kernel = object_new(&kernel_type, sizeof(*kernel));

	kernel->kernel = made;
	kernel->program = program;
	object_get(&program->object);
	cl->clGetKernelInfo(made, CL_KERNEL_NUM_ARGS, sizeof(kernel->arg_count),
			    &kernel->arg_count, NULL);
	kernel->kinds = must_have(calloc(kernel->arg_count + 1, 1));
	kernel->args =
		must_have(calloc(kernel->arg_count + 1, sizeof(*kernel->args)));
	for (cl_uint i = 0; i < kernel->arg_count; i++)
		kernel->kinds[i] = kernel_kind(made, i);
	return kernel;
}

void handle_create_kernel(const struct vgpu_cl_create_kernel *message)
{
	struct program *program = object_find(message->program, &program_type);
	char *name = must_have(strndup(message->name, message->name_count));
	cl_int err = CL_INVALID_PROGRAM;
	struct kernel *kernel;
	cl_kernel made = NULL;

	if (program)
		made = cl->clCreateKernel(program->program, name, &err);
	free(name);
	if (!made) {
		backend_answer(message->ticket, err);
		return;
	}
	kernel = kernel_new(program, made);
	backend_answer_data(message->ticket, CL_SUCCESS, 0, kernel->kinds,
			    kernel->arg_count);
	object_name(message->id, &kernel->object);
}

static const struct vgpu_cl_arg *arg_read(struct arg_reader *reader, char kind)
{
	const struct vgpu_cl_arg *arg = (const void *)reader->at;

	if (reader->left < sizeof(*arg) ||
	    reader->left < vgpu_cl_arg_size(arg, kind))
		log_fatal("the client's kernel arguments are cut short");
	reader->at += vgpu_cl_arg_size(arg, kind);
	reader->left -= vgpu_cl_arg_size(arg, kind);
	return arg;
}

static cl_int arg_find_object(const struct vgpu_cl_arg *arg, char kind,
			      struct object **object)
{
	bool is_sampler = kind == VGPU_CL_ARG_SAMPLER;

	*object = NULL;
	if (!arg->object || !(is_sampler || kind == VGPU_CL_ARG_MEMORY))
		return CL_SUCCESS;
	*object = object_find(arg->object,
			      is_sampler ? &sampler_type : &memory_type);
	if (*object)
		return CL_SUCCESS;
	return is_sampler ? CL_INVALID_SAMPLER : CL_INVALID_MEM_OBJECT;
}

static const void *arg_value(const struct vgpu_cl_arg *arg, char kind,
			     struct object *object)
{
	static const void *const none;

	if (kind == VGPU_CL_ARG_VALUE)
		return arg + 1;
	if (kind == VGPU_CL_ARG_LOCAL)
		return NULL;
	if (!object)
		return &none;
	if (kind == VGPU_CL_ARG_SAMPLER)
		return &container_of(object, struct sampler, object)->sampler;
	return &container_of(object, struct memory, object)->mem;
}

static cl_int kernel_set_arg(struct kernel *kernel, cl_uint index,
			     const struct vgpu_cl_arg *arg,
			     struct object *object)
{
	struct kernel_arg *last = &kernel->args[index];
	char kind = kernel->kinds[index];
	size_t value_bytes = kind == VGPU_CL_ARG_VALUE ? arg->bytes : 0;
	bool is_handle = kind == VGPU_CL_ARG_MEMORY ||
			 kind == VGPU_CL_ARG_SAMPLER;
	uint64_t serial = object ? object->serial : 0;
	cl_int err;

	if (last->bytes && last->bytes == arg->bytes &&
	    last->serial == serial &&
	    !memcmp(last->value, arg + 1, value_bytes))
		return CL_SUCCESS;
	err = cl->clSetKernelArg(kernel->kernel, index,
				 is_handle ? sizeof(void *) : arg->bytes,
				 arg_value(arg, kind, object));
	last->bytes = 0;
	if (!err && value_bytes <= sizeof(last->value)) {
		last->bytes = arg->bytes;
		last->serial = serial;
		memcpy(last->value, arg + 1, value_bytes);
	}
	return err;
}

void kernel_set_local_args(struct kernel *kernel, const uint8_t *args,
			   size_t bytes)
{
	struct arg_reader reader = { args, bytes };

	for (cl_uint i = 0; reader.left && i < kernel->arg_count; i++) {
		const struct vgpu_cl_arg *arg =
			arg_read(&reader, kernel->kinds[i]);

		if (kernel->kinds[i] == VGPU_CL_ARG_LOCAL && arg->bytes)
			kernel_set_arg(kernel, i, arg, NULL);
	}
}

void handle_check_arg(const struct vgpu_cl_check_arg *message)
{
	struct kernel *kernel = object_find(message->kernel, &kernel_type);
	struct arg_reader reader = { message->args, message->args_count };
	const struct vgpu_cl_arg *arg;
	uint32_t index = message->index;
	struct object *object;

	if (!kernel || index >= kernel->arg_count) {
		backend_answer(message->ticket, kernel ? CL_INVALID_ARG_INDEX :
							 CL_INVALID_KERNEL);
		return;
	}
	arg = arg_read(&reader, kernel->kinds[index]);
	backend_answer(message->ticket,
		       arg_find_object(arg, kernel->kinds[index], &object) ?:
			       kernel_set_arg(kernel, index, arg, object));
}

/* A launch holds its kernel, and then an object or NULL for each argument. */
static size_t launch_holds(const void *message)
{
	const struct vgpu_cl_launch *launch = message;
	struct kernel *kernel = object_find(launch->kernel, &kernel_type);

	return kernel ? 1 + kernel->arg_count : 0;
}

static cl_int launch_prepare(struct command *command)
{
	const struct vgpu_cl_launch *launch = command->message;
	struct kernel *kernel = object_find(launch->kernel, &kernel_type);
	struct arg_reader reader = { launch->args, launch->args_count };
	uint64_t items = 1;

	if (!kernel)
		return CL_INVALID_KERNEL;
	if (launch->dimensions < 1 || launch->dimensions > 3 ||
	    launch->sizes_count != 3ULL * launch->dimensions)
		return CL_INVALID_WORK_DIMENSION;
	command_hold(command, &kernel->object);
	for (cl_uint i = 0; i < kernel->arg_count; i++) {
		struct object *object;
		cl_int err =
			arg_find_object(arg_read(&reader, kernel->kinds[i]),
					kernel->kinds[i], &object);

		if (err)
			return err;
		command_hold(command, object);
	}
	for (size_t i = 0; i < launch->dimensions; i++)
		items *= launch->sizes[3 * i];
	command->key = vgpu_estimate_key(kernel->object.serial, items);
	command->may_print = kernel->program->may_print;
	return CL_SUCCESS;
}

static cl_int launch_submit(struct command *command, const struct order *order)
{
	const struct vgpu_cl_launch *launch = command->message;
	struct kernel *kernel =
		container_of(command->holds[0], struct kernel, object);
	struct arg_reader reader = { launch->args, launch->args_count };
	size_t global[3] = { 0 }, local[3] = { 0 }, offset[3] = { 0 };

	for (cl_uint i = 0; i < kernel->arg_count; i++) {
		cl_int err = kernel_set_arg(kernel, i,
					    arg_read(&reader, kernel->kinds[i]),
					    command->holds[1 + i]);

		if (err)
			return err;
	}
	for (size_t i = 0; i < launch->dimensions; i++) {
		global[i] = launch->sizes[3 * i];
		local[i] = launch->sizes[3 * i + 1];
		offset[i] = launch->sizes[3 * i + 2];
	}
	return cl->clEnqueueNDRangeKernel(
		order->queue, kernel->kernel, launch->dimensions,
		offset[0] | offset[1] | offset[2] ? offset : NULL, global,
		local[0] | local[1] | local[2] ? local : NULL, ORDER(order));
}

const struct command_type launch_command = {
	.holds = launch_holds,
	.prepare = launch_prepare,
	.submit = launch_submit,
};
