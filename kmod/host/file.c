// SPDX-License-Identifier: GPL-2.0
/* An open /dev/vgpu/NAME or /dev/vgpu-control: at most one end of a channel. */
#include <linux/cdev.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "activity.h"
#include "channel.h"
#include "file.h"
#include "node.h"
#include "object.h"
#include "window.h"

struct vgpu_file {
	struct vgpu_instance *instance; /* NULL for /dev/vgpu-control */
	struct mutex lock; /* held while it becomes an end */
	struct vgpu_end end;
	struct vgpu_port port;
};

static struct cdev file_cdev;

static void file_set_state(struct vgpu_end *end, u32 state)
{
	vgpu_port_set_state(end->port, state);
}

static void file_signal(struct vgpu_end *end)
{
	vgpu_port_signal(end->port);
}

static const struct vgpu_end_ops file_end_ops = {
	.set_state = file_set_state,
	.signal = file_signal,
};

static struct vgpu_channel *file_channel(struct vgpu_file *own)
{
	/* Pairs with channel_hand_over(). Once set, it stays until release. */
	return smp_load_acquire(&own->end.channel);
}

/* NULL for /dev/vgpu-control, until it is attached. */
static struct vgpu_instance *file_instance(struct vgpu_file *own)
{
	struct vgpu_channel *channel = file_channel(own);

	return channel ? channel->instance : own->instance;
}

static int file_open(struct file *file, struct vgpu_instance *instance)
{
	struct vgpu_file *own = vgpu_object_alloc(sizeof(*own));
	int err;

	if (!own)
		return -ENOMEM;
	err = vgpu_port_init(&own->port, file);
	if (err) {
		vgpu_object_free(own);
		return err;
	}
	own->instance = instance;
	mutex_init(&own->lock);
	own->end.ops = &file_end_ops;
	own->end.port = &own->port;
	file->private_data = own;
	return 0;
}

static int file_open_control(struct inode *inode, struct file *file)
{
	return file_open(file, NULL);
}

static int file_open_instance(struct inode *inode, struct file *file)
{
	struct vgpu_instance *instance = vgpu_instance_get_minor(iminor(inode));
	int err;

	if (!instance)
		return -ENODEV;
	err = file_open(file, instance);
	if (err)
		vgpu_instance_put(instance);
	return err;
}

static int file_release(struct inode *inode, struct file *file)
{
	struct vgpu_file *own = file->private_data;

	if (own->end.channel)
		vgpu_channel_leave(&own->end, own->instance ?
						      VGPU_CHANNEL_CLIENT_GONE :
						      VGPU_CHANNEL_WORKER_GONE);
	if (own->instance)
		vgpu_instance_put(own->instance);
	vgpu_port_uninit(&own->port);
	mutex_destroy(&own->lock);
	vgpu_object_free(own);
	return 0;
}

static int file_open_channel(struct file *file, unsigned int cmd)
{
	struct vgpu_file *own = file->private_data;
	int err = -EBUSY;

	if (!own->instance)
		return -EPERM;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (mutex_lock_killable(&own->lock))
		return -EINTR;
	if (!own->end.channel && cmd == VGPU_IOC_OPEN_DIRECT)
		err = vgpu_channel_open_direct(own->instance, &own->end,
					       vgpu_node_is_own(&file->f_path));
	else if (!own->end.channel)
		err = vgpu_channel_open(own->instance, &own->end);
	mutex_unlock(&own->lock);
	return err;
}

static int file_attach(struct vgpu_file *own, const struct vgpu_attach *attach)
{
	int err = -EBUSY;

	if (own->instance || !capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (attach->flags)
		return -EINVAL;
	mutex_lock(&own->lock);
	if (!own->end.channel)
		err = vgpu_channel_attach(attach->channel, &own->end);
	mutex_unlock(&own->lock);
	return err;
}

static int file_describe(struct vgpu_file *own, unsigned int cmd,
			 union vgpu_port_arg *arg)
{
	struct vgpu_instance *instance = file_instance(own);
	struct vgpu_parent *host;
	int err;

	if (!instance)
		return -ENOTCONN;
	if (cmd == VGPU_IOC_GET_INFO) {
		vgpu_instance_describe(instance, &arg->info);
		return 0;
	}
	host = vgpu_instance_get_host(instance);
	err = vgpu_port_copy_capabilities(&arg->capabilities,
					  host->spec.capabilities,
					  host->spec.capabilities_bytes);
	put_device(&host->dev);
	return err;
}

static int file_window(struct vgpu_end *end, unsigned int cmd,
		       union vgpu_port_arg *arg)
{
	struct vgpu_window *window = &arg->window;
	struct vgpu_channel *channel = end->channel;
	int id;

	if (window->flags)
		return -EINVAL;
	switch (cmd) {
	case VGPU_IOC_WINDOW_FREE:
		return vgpu_window_free(end, window->id);
	case VGPU_IOC_WINDOW_ALLOC:
	case VGPU_IOC_WINDOW_SHARE:
		if (cmd == VGPU_IOC_WINDOW_SHARE)
			id = vgpu_window_share(end, window->bytes,
					       arg->shared.key, &window->flags);
		else
			id = vgpu_window_alloc(channel, window->bytes);
		if (id < 0)
			return id;
		window->id = id;
		break;
	default:
		window->bytes = vgpu_window_bytes(
			channel, window->id,
			end->side == VGPU_SIDE_WORKER ? &window->flags : NULL);
		if (!window->bytes)
			return -ENOENT;
	}
	window->offset = vgpu_port_offset(window->id);
	return 0;
}

static int file_gate(struct vgpu_channel *channel, unsigned int cmd,
		     union vgpu_port_arg *arg)
{
	enum vgpu_core_memory kind = vgpu_core_memory_of(cmd);
	struct vgpu_core_gate *gate = &channel->gate;
	struct vgpu_charge *charge = &arg->charge;
	int err = vgpu_core_channel_check_state(READ_ONCE(channel->state), cmd);

	if (err)
		return err;
	if (cmd == VGPU_IOC_REPORT) {
		vgpu_channel_note_worker(channel);
		return vgpu_scheduler_report(gate, &arg->report);
	}
	if (cmd == VGPU_IOC_REPORT_USE)
		return vgpu_scheduler_use(gate, &arg->use);
	if (cmd == VGPU_IOC_SKIP_METERING)
		return vgpu_core_channel_check_charge(channel->is_direct, false, cmd) ?:
			       vgpu_scheduler_skip_metering(gate);
	if (cmd == VGPU_IOC_UNCHARGE_MEMORY || cmd == VGPU_IOC_UNCHARGE_BUFFER)
		return vgpu_scheduler_uncharge_memory(gate, kind,
						      charge->bytes);
	if (cmd != VGPU_IOC_CHARGE_COPY)
		return vgpu_scheduler_charge_memory(gate, channel->is_direct,
						    cmd, charge->bytes);
	charge->delay_ns = vgpu_scheduler_charge_copy(gate, charge->bytes);
	return 0;
}

static int file_dispatch(struct file *file, unsigned int cmd,
			 union vgpu_port_arg *arg)
{
	struct vgpu_file *own = file->private_data;
	struct vgpu_channel *channel = file_channel(own);
	bool is_gate = !own->instance || (channel && channel->is_direct);

	switch (cmd) {
	case VGPU_IOC_GET_INFO:
	case VGPU_IOC_GET_CAPABILITIES:
		return file_describe(own, cmd, arg);
	case VGPU_IOC_OPEN_CHANNEL:
	case VGPU_IOC_OPEN_DIRECT:
		return file_open_channel(file, cmd);
	case VGPU_IOC_ATTACH:
		return file_attach(own, &arg->attach);
	case VGPU_IOC_KICK:
		if (!channel)
			return -ENOTCONN;
		vgpu_channel_kick(&own->end);
		return 0;
	case VGPU_IOC_WINDOW_ALLOC:
	case VGPU_IOC_WINDOW_SHARE:
	case VGPU_IOC_WINDOW_FREE:
		if (is_gate)
			return -EPERM;
		fallthrough;
	case VGPU_IOC_WINDOW_QUERY:
		return channel ? file_window(&own->end, cmd, arg) : -ENOTCONN;
	case VGPU_IOC_REPORT:
	case VGPU_IOC_REPORT_USE:
	case VGPU_IOC_CHARGE_MEMORY:
	case VGPU_IOC_UNCHARGE_MEMORY:
	case VGPU_IOC_CHARGE_COPY:
	case VGPU_IOC_CHARGE_BUFFER:
	case VGPU_IOC_UNCHARGE_BUFFER:
	case VGPU_IOC_SKIP_METERING:
		if (!is_gate)
			return -EPERM;
		return channel ? file_gate(channel, cmd, arg) : -ENOTCONN;
	default:
		return -ENOTTY;
	}
}

/* Every tenant of a device needs its lock, so a flood of requests must wait. */
static int file_wait_for_ration(struct vgpu_file *own)
{
	struct vgpu_instance *instance = file_instance(own);
	u64 wait_ns;

	while (instance && (wait_ns = vgpu_scheduler_ration_wait(instance))) {
		struct vgpu_channel *channel = file_channel(own);

		if (channel)
			vgpu_channel_tell_rationed(channel);
		schedule_timeout_killable(nsecs_to_jiffies(wait_ns) + 1);
		if (fatal_signal_pending(current))
			return -EINTR;
	}
	return 0;
}

static long file_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct vgpu_file *own = file->private_data;
	int err = cmd == VGPU_IOC_KICK ? 0 : file_wait_for_ration(own);

	if (err)
		return err;
	/* Its argument is too large for the stack. */
	if (cmd == VGPU_IOC_GET_ACTIVITY && own->instance)
		return vgpu_activity_copy(own->instance, (void __user *)arg);
	return vgpu_port_ioctl(file, cmd, arg, file_dispatch);
}

static vm_fault_t file_fault(struct vm_fault *vmf)
{
	struct vgpu_channel *channel =
		file_channel(vmf->vma->vm_file->private_data);
	pgoff_t index = vgpu_port_page(vmf->pgoff);
	vm_fault_t result = VM_FAULT_SIGBUS;
	struct vgpu_extent *extent;

	/* Inserted under the lock, or it could slip in behind an unmap. */
	down_read(&channel->windows_lock);
	extent = xa_load(&channel->windows, vgpu_port_window(vmf->pgoff));
	if (extent && index < extent->count)
		result = vmf_insert_page(vmf->vma, vmf->address,
					 extent->pages[index]);
	up_read(&channel->windows_lock);
	return result;
}

static const struct vm_operations_struct file_vm_ops = {
	.fault = file_fault,
};

static int file_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct vgpu_file *own = file->private_data;
	struct vgpu_channel *channel = file_channel(own);
	u64 bytes;

	if (!channel)
		return -ENOTCONN;
	bytes = vgpu_window_bytes(channel, vgpu_port_window(vma->vm_pgoff),
				  NULL);
	/* Real pages, so that a vendor's driver can pin them. */
	return vgpu_port_mmap(&own->port, vma, bytes, &file_vm_ops,
			      VM_MIXEDMAP);
}

static ssize_t file_read(struct file *file, char __user *buffer, size_t bytes,
			 loff_t *position)
{
	struct vgpu_file *own = file->private_data;

	return vgpu_port_read(&own->port, file, buffer, bytes);
}

static __poll_t file_poll(struct file *file, poll_table *table)
{
	struct vgpu_file *own = file->private_data;

	return vgpu_port_poll(&own->port, file, table);
}

/* vgpud locks this node to be the only one, and workers hold it open too. */
static int file_flock(struct file *file, int cmd, struct file_lock *lock)
{
	if (!lock_is_unlock(lock) && !capable(CAP_SYS_ADMIN))
		return -EPERM;
	return locks_lock_file_wait(file, lock);
}

static const struct file_operations file_instance_fops = {
	.owner = THIS_MODULE,
	.open = file_open_instance,
	.release = file_release,
	.unlocked_ioctl = file_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = file_mmap,
	.read = file_read,
	.poll = file_poll,
};

static const struct file_operations file_control_fops = {
	.owner = THIS_MODULE,
	.open = file_open_control,
	.flock = file_flock,
	.release = file_release,
	.unlocked_ioctl = file_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = file_mmap,
	.read = file_read,
	.poll = file_poll,
};

static struct miscdevice file_control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "vgpu-control",
	.fops = &file_control_fops,
	.mode = 0600,
};

int __init vgpu_file_init(void)
{
	int err;

	cdev_init(&file_cdev, &file_instance_fops);
	file_cdev.owner = THIS_MODULE;
	err = cdev_add(&file_cdev, vgpu_node_devt(0), VGPU_NODE_MINORS);
	if (err)
		return err;
	err = misc_register(&file_control);
	if (err)
		cdev_del(&file_cdev);
	return err;
}

void vgpu_file_uninit(void)
{
	misc_deregister(&file_control);
	cdev_del(&file_cdev);
}
