// SPDX-License-Identifier: GPL-2.0
/* What a guest's programs may ask about a vGPU, with no channel. */
#include <linux/pid.h>
#include <linux/slab.h>

#include "../core/channel/activity.h"
#include "guest.h"

int vgpu_query_info(struct vgpu_device *device, struct vgpu_info *info,
		    struct vgpu_pace *pace)
{
	int err = vgpu_pace_query(device, VGPU_PCI_CMD_GET_INFO, pace);
	struct vgpu_pci_info *in;

	if (err)
		return err;
	in = &device->shared->info;
	*info = (struct vgpu_info){
		.abi_major = VGPU_ABI_MAJOR,
		/* A feature needs both the host and this driver. */
		.abi_minor = min_t(u32, device->abi_minor, VGPU_ABI_MINOR),
		.capabilities_bytes = le32_to_cpu(in->capabilities_bytes),
		.memory_limit_bytes = le64_to_cpu(in->memory_limit_bytes),
		.memory_used_bytes = le64_to_cpu(in->memory_used_bytes),
	};
	memcpy(info->uuid, in->uuid, sizeof(info->uuid));
	memcpy(info->name, in->name, sizeof(info->name) - 1);
	up_write(&device->lock);
	return 0;
}

static int query_info(struct vgpu_device *device, struct vgpu_info __user *user,
		      struct vgpu_pace *pace)
{
	struct vgpu_info info;
	int err = vgpu_query_info(device, &info, pace);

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
static void query_activity_locked(struct vgpu_device *device,
				  struct vgpu_activity *activity)
{
	unsigned int i;

	activity->busy_ns = le64_to_cpu(device->shared->busy_ns);
	for (i = 0; i < VGPU_CHANNELS_MAX; i++) {
		struct vgpu_client *client = device->clients[i];
		pid_t pid = client ? pid_vnr(client->opener) : 0;

		if (pid)
			vgpu_core_activity_add(
				activity, pid,
				le64_to_cpu(device->shared->memory_bytes[i]));
	}
}

static int query_activity(struct vgpu_device *device,
			  struct vgpu_activity __user *user,
			  struct vgpu_pace *pace)
{
	struct vgpu_activity *activity =
		kvzalloc(sizeof(*activity), GFP_KERNEL_ACCOUNT);
	int err;

	if (!activity)
		return -ENOMEM;
	err = vgpu_pace_query(device, VGPU_PCI_CMD_GET_USE, pace);
	if (!err) {
		query_activity_locked(device, activity);
		up_write(&device->lock);
	}
	if (!err && copy_to_user(user, activity, sizeof(*activity)))
		err = -EFAULT;
	kvfree(activity);
	return err;
}

long vgpu_query_ioctl(struct vgpu_device *device, unsigned int cmd,
		      unsigned long arg, bool is_paced)
{
	void __user *user = (void __user *)arg;

	switch (cmd) {
	case VGPU_IOC_GET_INFO:
		return query_info(device, user,
				  is_paced ? &device->info_pace : NULL);
	case VGPU_IOC_GET_CAPABILITIES:
		return query_capabilities(device, user);
	case VGPU_IOC_GET_ACTIVITY:
		return query_activity(device, user,
				      is_paced ? &device->use_pace : NULL);
	default:
		return -ENOTTY;
	}
}
