/* SPDX-License-Identifier: MIT */
/* Kernels that run at the same time, each feeding the next: the host's side. */
#ifndef VGPU_PIPE_H
#define VGPU_PIPE_H

#include <stdint.h>

#include "pipe_layout.h"

#define VGPU_STAGES_MAX 8
#define VGPU_STAGES_TIMEOUT_MS_MAX 30000

/* Results, besides those of the API */
#define VGPU_STAGES_DO_NOT_FIT (-20100)
#define VGPU_STAGES_TIMED_OUT (-20101)

/* The memory that a pipe needs */
#define VGPU_PIPE_BYTES(slots, slot_bytes) \
	(4ULL * VGPU_PIPE_WORDS + (uint64_t)(slots) * (slot_bytes))

/**
 * struct vgpu_stage - a kernel that does its work with any number of groups
 * @kernel: a cl_kernel with its arguments set, or a CUfunction
 * @args: CUDA only: as for cuLaunchKernel()
 * @pipe: the cl_mem or CUdeviceptr that it feeds. The last stage has none.
 * @slots: of that pipe, 1 to VGPU_PIPE_SLOTS_MAX
 * @slot_bytes: a multiple of VGPU_PIPE_ALIGNMENT
 * @threads: in each of its groups, which have one dimension
 * @shared_bytes: CUDA only: dynamic shared memory for each group
 * @units: its part of the device. Start with 0, and the runs adjust it.
 * @notes: what the runtime has learnt. Start with zeroes.
 */
struct vgpu_stage {
	void *kernel;
	void **args;
	uint64_t pipe;
	uint32_t slots, slot_bytes;
	uint32_t threads, shared_bytes;
	uint32_t units, notes[3];
};

/*
 * The type of clRunStagesVGPU, from clGetExtensionFunctionAddressForPlatform(), and
 * of cuRunStagesVGPU, from dlsym() on libcuda.so.1. It runs 2 to VGPU_STAGES_MAX
 * stages after what @queue, a cl_command_queue or a CUstream, has so far, and
 * returns when they have ended. A pipe may stand still for about @timeout_ms, or
 * 10 s if that is 0.
 */
typedef int vgpu_run_stages(void *queue, struct vgpu_stage *stages,
			    uint32_t count, uint32_t timeout_ms);

#endif
