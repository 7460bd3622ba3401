/* SPDX-License-Identifier: MIT */
/* The libraries that put a CUDA program on a vGPU. */
#ifndef VGPUD_CUDA_H
#define VGPUD_CUDA_H

#include "daemon/vgpud/model/device.h"

/* In the runtime folder: an isolated container's /etc/ld.so.preload */
#define CUDA_ISOLATED_LIST "isolated.preload"

/* Calls @visit with each library's name for the loader, and its file. */
void cuda_for_each_library(const struct device *device, bool is_isolated,
			   void (*visit)(const char *name, const char *path,
					 void *data),
			   void *data);

/*
 * Brings the folder of links that `vgpuctl run` uses up to date, and writes
 * PATHS_PRELOAD_LIST and CUDA_ISOLATED_LIST.
 */
void cuda_link_libraries(struct vgpud *vgpud);

#endif
