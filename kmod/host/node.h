/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/vgpu/NAME. devtmpfs cannot change a node, so a new label takes a new one. */
#ifndef VGPU_NODE_H
#define VGPU_NODE_H

#include <linux/device.h>
#include <linux/kdev_t.h>
#include <linux/path.h>
#include <linux/uidgid.h>

#include "../uapi/vgpu.h"

#define VGPU_NODE_MINORS (MINORMASK + 1)

/* Nodes, and the parents above them. Each mdev type's name begins with its own. */
extern struct class vgpu_class;

/* What a vGPU is called, and who may open it. */
struct vgpu_label {
	char name[VGPU_NAME_SIZE];
	kuid_t uid;
	kgid_t gid; /* INVALID_GID for none */
};

int vgpu_node_init(void);
void vgpu_node_uninit(void);
dev_t vgpu_node_devt(unsigned int minor);
/*
 * Whether the caller has @path in the host's own /dev. A container is given a copy of
 * one node, or a mount of it alone.
 */
bool vgpu_node_is_own(const struct path *path);
/* device_unregister() undoes it. */
struct device *vgpu_node_create(struct device *parent, unsigned int minor,
				const struct vgpu_label *label);

#endif
