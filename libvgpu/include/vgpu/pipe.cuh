/* SPDX-License-Identifier: MIT */
/* Pipes for CUDA kernels, under nvcc or NVRTC. pipe_queue.h has the functions. */
#ifndef VGPU_PIPE_CUH
#define VGPU_PIPE_CUH

#define VGPU_DEVICE static __device__ __forceinline__
#define VGPU_GLOBAL
#define VGPU_LOCAL
#define VGPU_LEADS() (threadIdx.x == 0)
#define VGPU_BARRIER() __syncthreads()
#define VGPU_ADD(word, more) atomicAdd((unsigned int *)(word), more)
#define VGPU_FENCE() __threadfence()

#include "pipe_queue.h"

#endif
