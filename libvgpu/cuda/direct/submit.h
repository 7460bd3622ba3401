/* SPDX-License-Identifier: MIT */
#ifndef CUDA_SUBMIT_H
#define CUDA_SUBMIT_H

#include "libvgpu/util/util.h"

/* Whether calls on @stream only add to a graph, and run nothing. */
bool submit_is_captured(void *stream);

#endif
