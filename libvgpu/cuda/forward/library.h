/* SPDX-License-Identifier: MIT */
/* A library is an image, which each context loads as a module when it needs it. */
#ifndef FORWARD_LIBRARY_H
#define FORWARD_LIBRARY_H

#include "libvgpu/cuda/forward/item.h"

/* A kernel's handle is a pointer of ours, where a function's is an item's. */
static inline bool library_is_kernel(uint64_t handle)
{
	return handle && !(handle & ITEM_HANDLE_MARK);
}

/* The function that a kernel stands for in @context. */
int library_resolve(struct item *context, uint64_t kernel,
		    struct item **function);

#endif
