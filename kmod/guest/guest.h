/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VGPU_GUEST_H
#define VGPU_GUEST_H

#include <linux/cdev.h>
#include <linux/device.h>
#include <linux/interrupt.h>
#include <linux/xarray.h>

#include "../port.h"
#include "../uapi/vgpu_guest.h"
#include "../uapi/vgpu_pci.h"

/* One kind of query, as monitors make it */
struct vgpu_pace {
	struct mutex lock; /* outside the device's */
	ktime_t turn; /* of the next query */
	ktime_t failed; /* when the last query that failed was made */
	int error; /* of that query */
	/* For the answer that is in the shared page, or 0. Written under the device's lock. */
	ktime_t asked;
};

/* A vGPU's PCI function. Open files keep this after it has been unplugged. */
struct vgpu_device {
	struct device node; /* /dev/vgpu/NAME; holds the reference count */
	struct cdev cdev;
	phys_addr_t aperture;
	resource_size_t aperture_bytes;
	int (*offer_nvidia)(struct vgpu_device *device,
			    const struct vgpu_nvidia __user *identity);

	/*
	 * Held for writing over a command, and to change a client's windows;
	 * for reading, to use them. Nothing under it touches user memory.
	 */
	struct rw_semaphore lock;
	bool offline; /* being reset, or gone */
	__le32 resets; /* the device's count when its channels were opened */
	void __iomem *registers;
	struct vgpu_pci_shared *shared;
	wait_queue_head_t interrupted; /* a command may have ended */
	struct vgpu_pace info_pace, use_pace;

	struct mutex open_lock; /* no other lock nests with it */
	ktime_t opens_paid; /* when those opened so far are paid for */

	spinlock_t clients_lock; /* shared with the interrupt handler */
	struct vgpu_client *clients[VGPU_CHANNELS_MAX]; /* written under both */

	/* Read from the device once. */
	u32 abi_minor;
	u32 capabilities_bytes;
	u8 capabilities[VGPU_CAPABILITIES_MAX];
};

/* An open file. */
struct vgpu_client {
	struct vgpu_device *device;
	struct vgpu_port port;

	/* Under the device's lock */
	bool opened; /* has had a channel */
	bool connected; /* and the device still knows it; under both locks */
	u32 channel;
	struct pid *opener; /* of that channel */
	struct xarray windows;
	struct page *dummy; /* stands in for them all once it is disconnected */
};

/* client.c */
extern const struct file_operations vgpu_client_fops;
/* A file with an open channel, for this driver's own use. After vgpu_pace_open(). */
struct file *vgpu_client_create(struct vgpu_device *device);
/* VGPU_IOC_WINDOW_ALLOC, _FREE or _QUERY. A @key makes _ALLOC a _SHARE. */
int vgpu_client_window(struct vgpu_client *client, unsigned int cmd,
		       struct vgpu_window *request, u64 key);
/* Where a window is until the device's lock is dropped; NULL if it has gone. */
void *vgpu_client_address_locked(struct vgpu_client *client, u32 id);
/* Once the windows have gone, it gives the dummy page, or else SIGBUS. */
vm_fault_t vgpu_client_fault(struct vgpu_client *client, struct vm_fault *vmf,
			     bool takes_dummy);
/* The device has dropped the client's channel, and its windows with it. */
void vgpu_client_disconnect_locked(struct vgpu_client *client, u32 why);

/* query.c: the calls that need no channel. It returns ENOTTY for any other. */
long vgpu_query_ioctl(struct vgpu_device *device, unsigned int cmd,
		      unsigned long arg, bool is_paced);
int vgpu_query_info(struct vgpu_device *device, struct vgpu_info *info,
		    struct vgpu_pace *pace);

/* pace.c */
/* Waits, with no lock held, until another channel may be opened. */
int vgpu_pace_open(struct vgpu_device *device);
/*
 * Unless it fails, it returns with the device's lock held for writing, and with an
 * answer to @command in the shared page that is newer than the call. @pace may be NULL.
 */
int vgpu_pace_query(struct vgpu_device *device, u32 command,
		    struct vgpu_pace *pace);
/* The answers in the shared page no longer hold. */
void vgpu_pace_forget_locked(struct vgpu_device *device);

/* device.c */
/* Reads what does not change, and names the node. */
int vgpu_device_greet(struct vgpu_device *device);
irqreturn_t vgpu_device_interrupt(int irq, void *data);
void vgpu_device_go_offline(struct vgpu_device *device, u32 why);
void vgpu_device_go_online(struct vgpu_device *device);
bool vgpu_device_was_reset(const struct vgpu_device *device);
/* Arguments and results pass through @mailbox. */
int vgpu_device_run_locked(struct vgpu_device *device, u32 command,
			   struct vgpu_pci_mailbox *mailbox);
void vgpu_device_connect_locked(struct vgpu_client *client);
void vgpu_device_forget_locked(struct vgpu_client *client);
void vgpu_device_kick(struct vgpu_client *client);

#endif
