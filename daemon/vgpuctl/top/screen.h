/* SPDX-License-Identifier: MIT */
/* The live view, on the terminal that stdout is. */
#ifndef VGPUCTL_TOP_SCREEN_H
#define VGPUCTL_TOP_SCREEN_H

#include "daemon/vgpuctl/top/layout.h"

#define SCREEN_UNFIT (-1)

/* Returns an exit status, or SCREEN_UNFIT if the terminal cannot be drawn on. */
int screen_run(struct vgpu_manager *manager, uint64_t interval_ns,
	       enum layout_order order);

#endif
