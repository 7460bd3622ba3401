// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/mount.h>
#include <linux/sched.h>

#include "../compat.h"
#include "node.h"
#include "object.h"

struct vgpu_node {
	struct device dev;
	struct vgpu_label label;
};

struct class vgpu_class = {
	.name = "vgpu",
};

static dev_t node_first;

#define node_of(pointer) container_of(pointer, struct vgpu_node, dev)

static char *node_devnode(vgpu_devnode_const struct device *dev, umode_t *mode,
			  kuid_t *uid, kgid_t *gid)
{
	const struct vgpu_label *label = &node_of(dev)->label;

	if (mode)
		*mode = gid_valid(label->gid) ? 0660 : 0600;
	if (uid)
		*uid = label->uid;
	if (gid && gid_valid(label->gid))
		*gid = label->gid;
	return NULL;
}

static void node_release(struct device *dev)
{
	vgpu_object_free(node_of(dev));
}

static const struct device_type node_type = {
	.name = "vgpu",
	.devnode = node_devnode,
	.release = node_release,
};

dev_t vgpu_node_devt(unsigned int minor)
{
	return node_first + minor;
}

bool vgpu_node_is_own(const struct path *path)
{
	struct path root;
	bool is_own;

	if (strcmp(path->mnt->mnt_sb->s_type->name, "devtmpfs") ||
	    path->dentry == path->mnt->mnt_root)
		return false;
	/* /proc leads to the roots of other processes. */
	get_fs_root(current->fs, &root);
	is_own = path_is_under(path, &root);
	path_put(&root);
	return is_own;
}

struct device *vgpu_node_create(struct device *parent, unsigned int minor,
				const struct vgpu_label *label)
{
	struct vgpu_node *node = vgpu_object_alloc(sizeof(*node));
	int err;

	if (!node)
		return ERR_PTR(-ENOMEM);
	node->label = *label;
	device_initialize(&node->dev);
	node->dev.class = &vgpu_class;
	node->dev.type = &node_type;
	node->dev.parent = parent;
	node->dev.devt = vgpu_node_devt(minor);
	err = dev_set_name(&node->dev, "vgpu/%s", label->name);
	if (!err)
		err = device_add(&node->dev);
	if (err) {
		put_device(&node->dev);
		return ERR_PTR(err);
	}
	return &node->dev;
}

int __init vgpu_node_init(void)
{
	int err = class_register(&vgpu_class);

	if (err)
		return err;
	err = alloc_chrdev_region(&node_first, 0, VGPU_NODE_MINORS, "vgpu");
	if (err)
		class_unregister(&vgpu_class);
	return err;
}

void vgpu_node_uninit(void)
{
	unregister_chrdev_region(node_first, VGPU_NODE_MINORS);
	class_unregister(&vgpu_class);
}
