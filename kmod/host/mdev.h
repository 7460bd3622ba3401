/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VGPU_MDEV_H
#define VGPU_MDEV_H

#include <linux/mdev.h>

extern struct mdev_driver vgpu_mdev_driver;

int vgpu_mdev_init(void);
void vgpu_mdev_uninit(void);

#endif
