/* SPDX-License-Identifier: MIT */
/* The least memory that an executable graph takes when it runs. */
#ifndef CUDA_DIRECT_GRAPH_H
#define CUDA_DIRECT_GRAPH_H

#include "libvgpu/base/util.h"

/* Some graph of this process has a node that allocates. */
extern _Atomic bool graph_any_allocates;

/* Needs the process's lock. 0 if it allocates nothing, and otherwise on *@device. */
uint64_t graph_need(void *executable, int *device);

#endif
