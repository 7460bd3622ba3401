// SPDX-License-Identifier: GPL-2.0
/* An open /dev/vgpu/NAME in a guest: the client's half of uapi/vgpu.h. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "guest.h"

struct client_window {
	u64 offset; /* in the aperture */
	u64 bytes;
};

static int client_init(struct vgpu_device *device, struct file *file)
{
	struct vgpu_client *client =
		kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!client)
		return -ENOMEM;
	client->dummy = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!client->dummy)
		goto err_free;
	err = vgpu_port_init(&client->port, file);
	if (err)
		goto err_dummy;
	get_device(&device->node);
	client->device = device;
	xa_init_flags(&client->windows, XA_FLAGS_ACCOUNT);
	file->private_data = client;
	return 0;

err_dummy:
	__free_page(client->dummy);
err_free:
	kfree(client);
	return err;
}

static int client_open(struct inode *inode, struct file *file)
{
	return client_init(
		container_of(inode->i_cdev, struct vgpu_device, cdev), file);
}

static int client_run_locked(struct vgpu_client *client, u32 command,
			     struct vgpu_pci_mailbox *mailbox)
{
	mailbox->channel = cpu_to_le32(client->channel);
	return vgpu_device_run_locked(client->device, command, mailbox);
}

static int client_release(struct inode *inode, struct file *file)
{
	struct vgpu_client *client = file->private_data;
	struct vgpu_pci_mailbox mailbox = {};
	struct client_window *window;
	unsigned long id;

	if (!client)
		return 0;
	down_write(&client->device->lock);
	if (client->connected) {
		vgpu_device_forget_locked(client);
		client_run_locked(client, VGPU_PCI_CMD_CLOSE_CHANNEL, &mailbox);
	}
	up_write(&client->device->lock);

	xa_for_each(&client->windows, id, window)
		kfree(window);
	xa_destroy(&client->windows);
	vgpu_port_uninit(&client->port);
	__free_page(client->dummy);
	put_pid(client->opener);
	put_device(&client->device->node);
	kfree(client);
	return 0;
}

void vgpu_client_disconnect_locked(struct vgpu_client *client, u32 why)
{
	lockdep_assert_held_write(&client->device->lock);
	vgpu_device_forget_locked(client);
	/* First, so that whoever finds the rings gone also finds out why. */
	if (!vgpu_port_ended(&client->port))
		vgpu_port_set_state(&client->port, why);
	unmap_mapping_range(&client->port.mapping,
			    vgpu_port_offset(VGPU_WINDOW_RINGS), 0, true);
	vgpu_port_signal(&client->port);
}

/* Records the window that the device has just made. */
static int client_add_window_locked(struct vgpu_client *client,
				    const struct vgpu_pci_mailbox *mailbox)
{
	u64 room = client->device->aperture_bytes;
	u64 offset = le64_to_cpu(mailbox->offset);
	u64 bytes = le64_to_cpu(mailbox->bytes);
	u32 id = le32_to_cpu(mailbox->window);
	struct client_window *window;
	int err;

	if (id == VGPU_WINDOW_STATUS || id >= VGPU_WINDOWS_MAX ||
	    !PAGE_ALIGNED(offset) || offset > room ||
	    bytes > min(room - offset, VGPU_APERTURE_MAX))
		return -EIO;
	window = kmalloc(sizeof(*window), GFP_KERNEL_ACCOUNT);
	if (!window)
		return -ENOMEM;
	window->offset = offset;
	window->bytes = bytes;
	err = xa_insert(&client->windows, id, window, GFP_KERNEL);
	if (err)
		kfree(window);
	return err;
}

static int client_open_channel_locked(struct vgpu_client *client)
{
	struct vgpu_pci_mailbox mailbox = {};
	u32 channel;
	int err;

	if (client->opened)
		return -EBUSY;
	err = client_run_locked(client, VGPU_PCI_CMD_OPEN_CHANNEL, &mailbox);
	if (err)
		return err;
	/* If the reset came first, the channel is open and would be forgotten. */
	if (vgpu_device_was_reset(client->device)) {
		vgpu_device_run_locked(client->device,
				       VGPU_PCI_CMD_CLOSE_CHANNEL, &mailbox);
		return -EPIPE;
	}
	channel = le32_to_cpu(mailbox.channel);
	if (channel >= VGPU_CHANNELS_MAX || client->device->clients[channel])
		return -EIO;
	WRITE_ONCE(client->channel, channel);
	err = client_add_window_locked(client, &mailbox);
	if (err) {
		client_run_locked(client, VGPU_PCI_CMD_CLOSE_CHANNEL, &mailbox);
		return err;
	}
	client->opener = get_task_pid(current, PIDTYPE_TGID);
	WRITE_ONCE(client->opened, true);
	vgpu_device_connect_locked(client);
	return 0;
}

static int client_alloc_window_locked(struct vgpu_client *client,
				      struct vgpu_window *request, u64 key)
{
	struct vgpu_pci_mailbox mailbox = {
		.offset = cpu_to_le64(key),
		.bytes = cpu_to_le64(request->bytes),
	};
	u32 command = key ? VGPU_PCI_CMD_WINDOW_SHARE :
			    VGPU_PCI_CMD_WINDOW_ALLOC;
	int err;

	if (!PAGE_ALIGNED(request->bytes))
		return -EINVAL;
	if (!client->connected)
		return -EPIPE;
	err = client_run_locked(client, command, &mailbox);
	if (err)
		return err;
	request->flags = le32_to_cpu(mailbox.flags);
	mailbox.flags = 0;
	err = client_add_window_locked(client, &mailbox);
	if (err) {
		client_run_locked(client, VGPU_PCI_CMD_WINDOW_FREE, &mailbox);
		return err;
	}
	request->id = le32_to_cpu(mailbox.window);
	request->offset = vgpu_port_offset(request->id);
	return 0;
}

static int client_free_window_locked(struct vgpu_client *client, u32 id)
{
	struct vgpu_pci_mailbox mailbox = { .window = cpu_to_le32(id) };
	struct client_window *window;

	if (id <= VGPU_WINDOW_RINGS)
		return -EINVAL;
	window = xa_erase(&client->windows, id);
	if (!window)
		return -ENOENT;
	kfree(window);
	/* Before the device can give the place to another client. */
	vgpu_port_unmap(&client->port, id);
	if (!client->connected)
		return 0;
	return client_run_locked(client, VGPU_PCI_CMD_WINDOW_FREE, &mailbox);
}

static u64 client_window_bytes_locked(struct vgpu_client *client,
				      unsigned long id)
{
	struct client_window *window = xa_load(&client->windows, id);

	if (id == VGPU_WINDOW_STATUS)
		return PAGE_SIZE;
	return window ? window->bytes : 0;
}

static int client_window_locked(struct vgpu_client *client, unsigned int cmd,
				struct vgpu_window *request, u64 key)
{
	if (!client->opened)
		return -ENOTCONN;
	if (request->flags)
		return -EINVAL;
	if (cmd == VGPU_IOC_WINDOW_ALLOC)
		return client_alloc_window_locked(client, request, key);
	if (cmd == VGPU_IOC_WINDOW_FREE)
		return client_free_window_locked(client, request->id);
	request->bytes = client_window_bytes_locked(client, request->id);
	request->offset = vgpu_port_offset(request->id);
	return request->bytes ? 0 : -ENOENT;
}

int vgpu_client_window(struct vgpu_client *client, unsigned int cmd,
		       struct vgpu_window *request, u64 key)
{
	int err;

	if (down_write_killable(&client->device->lock))
		return -EINTR;
	err = client_window_locked(client, cmd, request, key);
	up_write(&client->device->lock);
	return err;
}

static int client_open_channel(struct vgpu_client *client)
{
	int err;

	if (down_write_killable(&client->device->lock))
		return -EINTR;
	err = client_open_channel_locked(client);
	up_write(&client->device->lock);
	return err;
}

struct file *vgpu_client_create(struct vgpu_device *device)
{
	struct file *file =
		anon_inode_getfile("vgpu", &vgpu_client_fops, NULL, O_RDWR);
	int err;

	if (IS_ERR(file))
		return file;
	err = client_init(device, file);
	if (!err)
		err = client_open_channel(file->private_data);
	if (!err)
		return file;
	fput(file);
	return ERR_PTR(err);
}

void *vgpu_client_address_locked(struct vgpu_client *client, u32 id)
{
	struct client_window *window = xa_load(&client->windows, id);

	lockdep_assert_held(&client->device->lock);
	if (!window || !client->connected)
		return NULL;
	return (void *)client->device->shared + window->offset;
}

static int client_dispatch(struct file *file, unsigned int cmd,
			   union vgpu_port_arg *arg)
{
	struct vgpu_client *client = file->private_data;

	switch (cmd) {
	case VGPU_IOC_KICK:
		if (!READ_ONCE(client->opened))
			return -ENOTCONN;
		vgpu_device_kick(client);
		return 0;
	case VGPU_IOC_OPEN_CHANNEL:
		if (!(file->f_mode & FMODE_WRITE))
			return -EBADF;
		if (READ_ONCE(client->opened))
			return -EBUSY;
		return vgpu_pace_open(client->device) ?:
			       client_open_channel(client);
	case VGPU_IOC_WINDOW_ALLOC:
	case VGPU_IOC_WINDOW_FREE:
	case VGPU_IOC_WINDOW_QUERY:
		return vgpu_client_window(client, cmd, &arg->window, 0);
	case VGPU_IOC_OPEN_DIRECT:
	case VGPU_IOC_WINDOW_SHARE: /* a key would reach another user's file */
		return -EOPNOTSUPP;
	case VGPU_IOC_ATTACH:
	case VGPU_IOC_REPORT:
	case VGPU_IOC_REPORT_USE:
	case VGPU_IOC_CHARGE_MEMORY:
	case VGPU_IOC_UNCHARGE_MEMORY:
	case VGPU_IOC_CHARGE_COPY:
	case VGPU_IOC_CHARGE_BUFFER:
	case VGPU_IOC_UNCHARGE_BUFFER:
	case VGPU_IOC_SKIP_METERING:
		return -EPERM;
	default:
		return -ENOTTY;
	}
}

static long client_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct vgpu_client *client = file->private_data;

	switch (cmd) {
	case VGPU_IOC_GET_INFO:
	case VGPU_IOC_GET_CAPABILITIES:
	case VGPU_IOC_GET_ACTIVITY:
		return vgpu_query_ioctl(client->device, cmd, arg, false);
	case VGPU_IOC_OFFER_NVIDIA:
		return client->device->offer_nvidia(client->device,
						    (void __user *)arg);
	default:
		return vgpu_port_ioctl(file, cmd, arg, client_dispatch);
	}
}

vm_fault_t vgpu_client_fault(struct vgpu_client *client, struct vm_fault *vmf,
			     bool takes_dummy)
{
	struct vgpu_device *device = client->device;
	pgoff_t index = vgpu_port_page(vmf->pgoff);
	vm_fault_t result = VM_FAULT_SIGBUS;
	struct client_window *window;
	unsigned long pfn;

	down_read(&device->lock);
	window = xa_load(&client->windows, vgpu_port_window(vmf->pgoff));
	if (window && index < PFN_DOWN(window->bytes) &&
	    (client->connected || takes_dummy)) {
		pfn = PHYS_PFN(device->aperture + window->offset) + index;
		if (!client->connected)
			pfn = page_to_pfn(client->dummy);
		result = vmf_insert_pfn(vmf->vma, vmf->address, pfn);
	}
	up_read(&device->lock);
	return result;
}

/* After an unplug or a reset a program gets an error, and not SIGBUS. */
static vm_fault_t client_fault(struct vm_fault *vmf)
{
	return vgpu_client_fault(vmf->vma->vm_file->private_data, vmf, true);
}

static const struct vm_operations_struct client_vm_ops = {
	.fault = client_fault,
};

static int client_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct vgpu_client *client = file->private_data;
	u64 bytes;

	if (!READ_ONCE(client->opened))
		return -ENOTCONN;
	down_read(&client->device->lock);
	bytes = client_window_bytes_locked(client,
					   vgpu_port_window(vma->vm_pgoff));
	up_read(&client->device->lock);
	return vgpu_port_mmap(&client->port, vma, bytes, &client_vm_ops,
			      VM_PFNMAP | VM_IO);
}

static ssize_t client_read(struct file *file, char __user *buffer, size_t bytes,
			   loff_t *position)
{
	struct vgpu_client *client = file->private_data;

	return vgpu_port_read(&client->port, file, buffer, bytes);
}

static __poll_t client_poll(struct file *file, poll_table *table)
{
	struct vgpu_client *client = file->private_data;

	return vgpu_port_poll(&client->port, file, table);
}

const struct file_operations vgpu_client_fops = {
	.owner = THIS_MODULE,
	.open = client_open,
	.release = client_release,
	.unlocked_ioctl = client_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = client_mmap,
	.read = client_read,
	.poll = client_poll,
};
