/* SPDX-License-Identifier: MIT */
/* Lets one text be OpenCL C and CUDA. */
#ifndef APPS_DIALECT_H
#define APPS_DIALECT_H

#ifdef __OPENCL_VERSION__
#include <vgpu/pipe.clh>
#define KERNEL __kernel void
#define SHARED __local
#define THREAD ((int)get_local_id(0))
#define THREADS ((int)get_local_size(0))
#define GROUP ((int)get_group_id(0))
#define GROUPS ((int)get_num_groups(0))
#else
#include <vgpu/pipe.cuh>
#define KERNEL extern "C" __global__ void
#define SHARED __shared__
#define THREAD ((int)threadIdx.x)
#define THREADS ((int)blockDim.x)
#define GROUP ((int)blockIdx.x)
#define GROUPS ((int)gridDim.x)
#endif

#endif
