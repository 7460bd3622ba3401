// SPDX-License-Identifier: GPL-2.0
/* /dev/vgpu-monitor, from which NVML learns of the vGPU behind NVIDIA's nodes. */
#include <linux/hrtimer.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "nvidia.h"

/*
 * The host rations a vGPU's requests, and the programs that use it wait while one
 * is answered. So all monitors together may cause one request in this time.
 */
#define MONITOR_REQUEST_NS NSEC_PER_MSEC

static DEFINE_MUTEX(monitor_lock);
static ktime_t monitor_next_turn;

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

static int monitor_wait_for_turn(unsigned int requests)
{
	int err = mutex_lock_killable(&monitor_lock);

	if (err)
		return err;
	while (!err && ktime_before(ktime_get(), monitor_next_turn)) {
		set_current_state(TASK_KILLABLE);
		schedule_hrtimeout(&monitor_next_turn, HRTIMER_MODE_ABS);
		if (fatal_signal_pending(current))
			err = -EINTR;
	}
	if (!err)
		monitor_next_turn = ktime_add_ns(ktime_get(),
						 requests * MONITOR_REQUEST_NS);
	mutex_unlock(&monitor_lock);
	return err;
}

static long monitor_ioctl(struct file *file, unsigned int cmd,
			  unsigned long arg)
{
	struct vgpu_device *device = file->private_data;

	return monitor_wait_for_turn(vgpu_query_requests(device, cmd)) ?:
		       vgpu_query_ioctl(device, cmd, arg);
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
