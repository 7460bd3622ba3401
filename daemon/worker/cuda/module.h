/* SPDX-License-Identifier: MIT */
/* Modules and their functions. */
#ifndef WORKER_CUDA_MODULE_H
#define WORKER_CUDA_MODULE_H

#include "daemon/worker/cuda/handle.h"

#define MODULE_PARAMETERS_MAX 4096

struct function {
	struct handle handle;
	uint32_t parameter_count, args_bytes;
	struct vgpu_cu_parameter parameters[];
};

extern const struct object_type function_type;

/* No command is taken while it is. */
bool module_is_loading(void);
/* When that must have ended, or VGPU_FOREVER. Past it, the worker ends. */
uint64_t module_deadline(uint64_t now);
/* A kernel of some module that has been loaded may call printf(). */
bool module_may_print(void);

#endif
