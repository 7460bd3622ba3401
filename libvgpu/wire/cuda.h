/* SPDX-License-Identifier: MIT */
/* The CUDA wire protocol: what cuda.spec refers to, then its messages. */
#ifndef VGPU_WIRE_CUDA_H
#define VGPU_WIRE_CUDA_H

#include "libvgpu/wire/common.h"

#define VGPU_CU_MAJOR 1
#define VGPU_CU_MINOR 0

/* The first driver that tells the sizes of a kernel's parameters */
#define VGPU_CU_DRIVER_MIN 12040

#define VGPU_CU_STREAMS_MAX 4096
#define VGPU_CU_IMAGE_MAX (255 * MIB)
#define VGPU_CU_ARGS_MAX 32764
#define VGPU_CU_ATTRIBUTES_MAX 16
#define VGPU_CU_OPTIONS_MAX 16
#define VGPU_CU_EDGES_MAX 1024 /* that lead to a new node */

/* The comments say what the id names, and then what the values are. */
enum vgpu_cu_question {
	VGPU_CU_MEMORY_USED, /* by all of the vGPU's processes */
	VGPU_CU_MEMORY_LIMIT,
	VGPU_CU_WINDOW_ADDRESS, /* a window */
	VGPU_CU_GET_LIMIT, /* nothing; which */
	VGPU_CU_SET_LIMIT, /* nothing; which, its value */
	VGPU_CU_PRIORITY, /* nothing; 0 for a stream's least, 1 for its greatest */
	VGPU_CU_IS_CAPTURING, /* a stream */
	VGPU_CU_ELAPSED, /* an event; a later one. The answer is a float's bits */
	VGPU_CU_GET_ATTRIBUTE, /* a function; which */
	VGPU_CU_SET_ATTRIBUTE, /* a function; which, its value */
	VGPU_CU_SET_CACHE, /* a function; the configuration */
	VGPU_CU_OCCUPANCY, /* a function; threads, shared bytes, flags */
};

struct vgpu_cu_parameter {
	uint32_t offset, bytes;
};

#include "libvgpu/wire/cuda_messages.h"

#endif
