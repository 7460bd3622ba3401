/* SPDX-License-Identifier: MIT */
/* Huge pages for a window, which are many times quicker to fill, map, pin and free. */
#ifndef VGPU_HUGE_H
#define VGPU_HUGE_H

#include "kmod/uapi/vgpu.h"

/* For a new @window in @fd. Where Linux gives no huge pages, it keeps small ones. */
void vgpu_huge_fill(int fd, const struct vgpu_window *window);

#endif
