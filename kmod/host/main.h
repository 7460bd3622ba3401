/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VGPU_MAIN_H
#define VGPU_MAIN_H

#include <linux/device.h>

/* Parents and device nodes. Its name is the first part of each mdev type's. */
extern struct class vgpu_class;

/* Zeroed and counted, so that unloading can prove that each was freed. */
void *vgpu_object_alloc(size_t bytes);
void vgpu_object_free(void *object);

#endif
