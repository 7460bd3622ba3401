// SPDX-License-Identifier: GPL-2.0
/* /dev/vgpu-monitor, from which NVML learns of the vGPU behind NVIDIA's nodes. */
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "nvidia.h"

static int monitor_open(struct inode *inode, struct file *file)
{
	file->private_data = vgpu_nodes_get_device();
	return file->private_data ? nonseekable_open(inode, file) : -ENODEV;
}

static int monitor_release(struct inode *inode, struct file *file)
{
	struct vgpu_device *device = file->private_data;

	put_device(&device->node);
	return 0;
}

static long monitor_ioctl(struct file *file, unsigned int cmd,
			  unsigned long arg)
{
	return vgpu_query_ioctl(file->private_data, cmd, arg, true);
}

static const struct file_operations monitor_fops = {
	.owner = THIS_MODULE,
	.open = monitor_open,
	.release = monitor_release,
	.unlocked_ioctl = monitor_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

struct miscdevice vgpu_monitor = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = VGPU_MONITOR_NODE,
	.fops = &monitor_fops,
	.mode = 0666,
};
