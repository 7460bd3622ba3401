/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VGPU_FILE_H
#define VGPU_FILE_H

#include <linux/kdev_t.h>
#include <linux/types.h>

#define VGPU_FILE_MINORS (MINORMASK + 1)

int vgpu_file_init(void);
void vgpu_file_uninit(void);
dev_t vgpu_file_devt(unsigned int minor);

#endif
