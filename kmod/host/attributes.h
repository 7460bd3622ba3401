/* SPDX-License-Identifier: GPL-2.0 */
/* A vGPU's files in its mdev's folder. */
#ifndef VGPU_ATTRIBUTES_H
#define VGPU_ATTRIBUTES_H

#include <linux/sysfs.h>

extern const struct attribute_group *vgpu_attribute_groups[];
extern const char *const vgpu_priority_names[];

#endif
