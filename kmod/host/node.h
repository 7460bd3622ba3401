/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/vgpu/NAME. devtmpfs cannot change a node, so a new label takes a new one. */
#ifndef VGPU_NODE_H
#define VGPU_NODE_H

#include <linux/device.h>
#include <linux/uidgid.h>

#include "../uapi/vgpu.h"

/* What a vGPU is called, and who may open it. */
struct vgpu_label {
	char name[VGPU_NAME_SIZE];
	kuid_t uid;
	kgid_t gid; /* INVALID_GID for none */
};

/* device_unregister() undoes it. */
struct device *vgpu_node_create(struct device *parent, unsigned int minor,
				const struct vgpu_label *label);

#endif
