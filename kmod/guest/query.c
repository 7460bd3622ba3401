// SPDX-License-Identifier: GPL-2.0
/* What a guest's programs may ask about a vGPU, with no channel. */
#include <linux/pid.h>
#include <linux/slab.h>

#include "../core/channel/activity.h"
#include "guest.h"

static int query_info(struct vgpu_device *device, struct vgpu_info __user *user)
{
	struct vgpu_info info;
	int err = vgpu_device_get_info(device, &info);

	if (err)
		return err;
	return copy_to_user(user, &info, sizeof(info)) ? -EFAULT : 0;
}

static int query_capabilities(struct vgpu_device *device,
			      struct vgpu_capabilities __user *user)
{
	struct vgpu_capabilities request;
	int err;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	err = vgpu_port_copy_capabilities(&request, device->capabilities,
					  device->capabilities_bytes);
	/* Those that do not fit still say how much room they need. */
	if (err && err != -ENOSPC)
		return err;
	return copy_to_user(user, &request, sizeof(request)) ? -EFAULT : err;
}

/* The host knows what each channel holds, and only we know whose it is. */
static int query_activity_locked(struct vgpu_device *device,
				 struct vgpu_activity *activity)
{
	struct vgpu_pci_mailbox mailbox = {};
	unsigned int i;
	int err;

	err = vgpu_device_run_locked(device, VGPU_PCI_CMD_GET_USE, &mailbox);
	if (err)
		return err;
	activity->busy_ns = le64_to_cpu(device->shared->busy_ns);
	for (i = 0; i < VGPU_CHANNELS_MAX; i++) {
		struct vgpu_client *client = device->clients[i];
		pid_t pid = client ? pid_vnr(client->opener) : 0;

		if (pid)
			vgpu_core_activity_add(
				activity, pid,
				le64_to_cpu(device->shared->memory_bytes[i]));
	}
	return 0;
}

static int query_activity(struct vgpu_device *device,
			  struct vgpu_activity __user *user)
{
	struct vgpu_activity *activity =
		kvzalloc(sizeof(*activity), GFP_KERNEL_ACCOUNT);
	int err;

	if (!activity)
		return -ENOMEM;
	err = down_write_killable(&device->lock);
	if (!err) {
		err = query_activity_locked(device, activity);
		up_write(&device->lock);
	}
	if (!err && copy_to_user(user, activity, sizeof(*activity)))
		err = -EFAULT;
	kvfree(activity);
	return err;
}

unsigned int vgpu_query_requests(struct vgpu_device *device, unsigned int cmd)
{
	unsigned int requests = 1, i;

	if (cmd != VGPU_IOC_GET_ACTIVITY)
		return requests;
	for (i = 0; i < VGPU_CHANNELS_MAX; i++)
		/* A channel that comes or goes meanwhile does not matter. */
		requests += !!data_race(device->clients[i]);
	return requests;
}

long vgpu_query_ioctl(struct vgpu_device *device, unsigned int cmd,
		      unsigned long arg)
{
	void __user *user = (void __user *)arg;

	switch (cmd) {
	case VGPU_IOC_GET_INFO:
		return query_info(device, user);
	case VGPU_IOC_GET_CAPABILITIES:
		return query_capabilities(device, user);
	case VGPU_IOC_GET_ACTIVITY:
		return query_activity(device, user);
	default:
		return -ENOTTY;
	}
}
