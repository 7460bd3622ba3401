/* SPDX-License-Identifier: MIT */
/* The OpenCL wire protocol: what opencl.spec refers to, then its messages. */
#ifndef VGPU_WIRE_OPENCL_H
#define VGPU_WIRE_OPENCL_H

#include "libvgpu/wire/common.h"

#define VGPU_CL_MAJOR 1
#define VGPU_CL_MINOR 0

#define VGPU_CL_QUEUES_MAX 4096
#define VGPU_CL_SOURCE_MAX (64 * MIB)
#define VGPU_CL_OPTIONS_MAX (1 * MIB)

/**
 * struct vgpu_cl_order - where an enqueued command stands
 * @ticket: if not 0, a result gives the driver's verdict once it has seen it
 * @queue: the queue
 * @event: if not 0, a done reply names it; from then on the id is free
 * @reserved: zero
 * @waits: events of commands that were sent earlier
 *
 * The client keeps back whatever waits for the host, so every command that a
 * worker has can finish by itself.
 */
struct vgpu_cl_order {
	uint32_t ticket;
	uint32_t queue;
	uint32_t event;
	uint32_t reserved;
	VGPU_ARRAY(uint32_t, waits);
};

/* How every enqueued command starts. */
struct __attribute__((may_alias)) vgpu_cl_enqueue {
	struct vgpu_header header;
	struct vgpu_cl_order order;
};

enum vgpu_cl_step {
	VGPU_CL_STEP_LOAD,
	VGPU_CL_STEP_BUILD,
	VGPU_CL_STEP_COMPILE,
	VGPU_CL_STEP_LINK,
};

enum vgpu_cl_query {
	VGPU_CL_QUERY_IMAGE_FORMATS, /* param: flags; index: the image type */
	VGPU_CL_QUERY_PROGRAM,
	VGPU_CL_QUERY_BUILD,
	VGPU_CL_QUERY_BINARY,
	VGPU_CL_QUERY_KERNEL,
	VGPU_CL_QUERY_WORK_GROUP,
	VGPU_CL_QUERY_ARG,
};

/* An entry of the command "stages" */
struct vgpu_cl_stage {
	uint32_t kernel, threads, units;
};

#define VGPU_CL_STAGE_WORDS (sizeof(struct vgpu_cl_stage) / sizeof(uint32_t))

/* The program passed a NULL pointer, as it does for local memory. */
#define VGPU_CL_ARG_NULL UINT32_MAX

/*
 * A kernel's arguments are one of these each, in order. If it names no object,
 * a value's bytes follow it, padded to 8. All zeroes is an argument that is not
 * set. The sizes of a launch are its global size, local size (0 for the
 * driver's choice) and offset, for each dimension in turn.
 */
struct vgpu_cl_arg {
	uint32_t bytes;
	uint32_t object; /* an id, VGPU_CL_ARG_NULL or 0 */
};

static inline size_t vgpu_cl_arg_value_bytes(const struct vgpu_cl_arg *arg)
{
	return arg->object ? 0 : arg->bytes;
}

static inline size_t vgpu_cl_arg_size(const struct vgpu_cl_arg *arg)
{
	return sizeof(*arg) + ALIGN_UP(vgpu_cl_arg_value_bytes(arg), 8);
}

#include "libvgpu/wire/opencl_messages.h"

#endif
