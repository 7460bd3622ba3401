/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an open character device is made of, on a host and in a guest: the
 * counted event, the status page, and the rules for mapping windows. Inline,
 * since neither module may depend on the other.
 */
#ifndef VGPU_PORT_H
#define VGPU_PORT_H

#include <linux/fs.h>
#include <linux/pagemap.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "uapi/vgpu.h"

/* In a port's file, each window has a stretch as long as the largest. */
#define VGPU_PORT_STRIDE_PAGES (VGPU_APERTURE_MAX >> PAGE_SHIFT)

struct vgpu_port {
	wait_queue_head_t wait;
	atomic64_t events;
	u32 state; /* the status page's, which is never read back */
	struct vgpu_status *status;
	struct address_space mapping;
};

/* The argument of any ioctl. */
union vgpu_port_arg {
	struct vgpu_info info;
	struct vgpu_capabilities capabilities;
	struct vgpu_window window;
	struct vgpu_shared_window shared;
	struct vgpu_attach attach;
	struct vgpu_report report;
	struct vgpu_use use;
	struct vgpu_charge charge;
};

/*
 * Gives @file mappings of its own. Those of its inode are shared with other
 * files, and would not cover a second node of the same device.
 */
static inline void vgpu_mapping_init(struct address_space *mapping,
				     struct file *file)
{
	address_space_init_once(mapping);
	mapping->host = file_inode(file);
	mapping->a_ops = &empty_aops;
	file->f_mapping = mapping;
}

static inline int vgpu_port_init(struct vgpu_port *port, struct file *file)
{
	port->status = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!port->status)
		return -ENOMEM;
	init_waitqueue_head(&port->wait);
	vgpu_mapping_init(&port->mapping, file);
	return stream_open(file_inode(file), file);
}

static inline void vgpu_port_uninit(struct vgpu_port *port)
{
	free_page((unsigned long)port->status);
}

static inline bool vgpu_port_ended(const struct vgpu_port *port)
{
	return READ_ONCE(port->state) > VGPU_CHANNEL_LIVE;
}

static inline void vgpu_port_signal(struct vgpu_port *port)
{
	/* Fully ordered, so whoever takes the count sees what it stands for. */
	atomic64_inc_return(&port->events);
	wake_up_interruptible(&port->wait);
}

/* The caller signals afterwards. */
static inline void vgpu_port_set_state(struct vgpu_port *port, u32 state)
{
	WRITE_ONCE(port->status->state, state);
	/* Whoever sees POLLHUP finds the cause on the page. */
	smp_store_release(&port->state, state);
}

static inline __poll_t vgpu_port_events(struct vgpu_port *port)
{
	return (vgpu_port_ended(port) ? EPOLLHUP : 0) |
	       (atomic64_read(&port->events) ? EPOLLIN | EPOLLRDNORM : 0);
}

static inline __poll_t vgpu_port_poll(struct vgpu_port *port, struct file *file,
				      poll_table *table)
{
	poll_wait(file, &port->wait, table);
	return vgpu_port_events(port);
}

static inline ssize_t vgpu_port_read(struct vgpu_port *port, struct file *file,
				     char __user *buffer, size_t bytes)
{
	u64 count;

	if (bytes < sizeof(count))
		return -EINVAL;
	while (!(count = atomic64_xchg(&port->events, 0))) {
		if (vgpu_port_ended(port))
			return 0;
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(port->wait,
					     vgpu_port_events(port)))
			return -ERESTARTSYS;
	}
	if (copy_to_user(buffer, &count, sizeof(count)))
		return -EFAULT;
	return sizeof(count);
}

/* Runs @handler on a kernel copy of the ioctl's argument. */
static inline long
vgpu_port_ioctl(struct file *file, unsigned int cmd, unsigned long address,
		int (*handler)(struct file *file, unsigned int cmd,
			       union vgpu_port_arg *arg))
{
	void __user *user = (void __user *)address;
	size_t bytes = _IOC_SIZE(cmd);
	union vgpu_port_arg arg;
	int err;

	if (_IOC_TYPE(cmd) != VGPU_IOC_TYPE || bytes > sizeof(arg))
		return -ENOTTY;
	memset(&arg, 0, sizeof(arg));
	if ((_IOC_DIR(cmd) & _IOC_WRITE) && copy_from_user(&arg, user, bytes))
		return -EFAULT;
	err = handler(file, cmd, &arg);
	/* Capabilities that do not fit still say how much room they need. */
	if (err && !(cmd == VGPU_IOC_GET_CAPABILITIES && err == -ENOSPC))
		return err;
	if ((_IOC_DIR(cmd) & _IOC_READ) && copy_to_user(user, &arg, bytes))
		return -EFAULT;
	return err;
}

static inline int vgpu_port_copy_capabilities(struct vgpu_capabilities *request,
					      const void *capabilities,
					      u32 bytes)
{
	u32 room = request->bytes;

	if (request->flags)
		return -EINVAL;
	request->bytes = bytes;
	if (room < bytes)
		return -ENOSPC;
	if (copy_to_user(u64_to_user_ptr(request->address), capabilities,
			 bytes))
		return -EFAULT;
	return 0;
}

static inline u64 vgpu_port_offset(u32 window)
{
	return window * VGPU_APERTURE_MAX;
}

static inline unsigned long vgpu_port_window(pgoff_t pgoff)
{
	return pgoff / VGPU_PORT_STRIDE_PAGES;
}

static inline pgoff_t vgpu_port_page(pgoff_t pgoff)
{
	return pgoff % VGPU_PORT_STRIDE_PAGES;
}

static inline void vgpu_port_unmap(struct vgpu_port *port, u32 window)
{
	unmap_mapping_range(&port->mapping, vgpu_port_offset(window),
			    VGPU_APERTURE_MAX, true);
}

static inline vm_fault_t vgpu_port_fault_status(struct vm_fault *vmf)
{
	struct vgpu_port *port = vmf->vma->vm_private_data;

	return vmf_insert_page(vmf->vma, vmf->address,
			       virt_to_page(port->status));
}

/*
 * Checks @vma against the @bytes of the window that it names. Faults in any
 * window but the status page go to @ops, and @flags say what those insert.
 */
static inline int vgpu_port_mmap(struct vgpu_port *port,
				 struct vm_area_struct *vma, u64 bytes,
				 const struct vm_operations_struct *ops,
				 vm_flags_t flags)
{
	static const struct vm_operations_struct status_ops = {
		.fault = vgpu_port_fault_status,
	};

	if (!(vma->vm_flags & VM_SHARED) ||
	    vgpu_port_page(vma->vm_pgoff) + vma_pages(vma) > PFN_DOWN(bytes))
		return -EINVAL;
	if (vgpu_port_window(vma->vm_pgoff) == VGPU_WINDOW_STATUS) {
		if (vma->vm_flags & VM_WRITE)
			return -EPERM;
		vm_flags_clear(vma, VM_MAYWRITE);
		ops = &status_ops;
		flags = VM_MIXEDMAP;
	}
	vm_flags_set(vma, flags | VM_DONTEXPAND | VM_DONTCOPY | VM_DONTDUMP);
	vma->vm_ops = ops;
	vma->vm_private_data = port;
	return 0;
}

#endif
