/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The device of uapi/vgpu_pci.h, for one VM. A transport, which is vgpu.ko's mdev
 * or the vfio-user server, brings it the VMM's accesses and gives it memory.
 *
 * An access never waits: it only notes a command or a reset as a job. The
 * transport runs jobs elsewhere, one at a time. It has a lock for the functions
 * that end in _locked, and does not hold that while a job runs.
 */
#ifndef VGPU_CORE_PCI_H
#define VGPU_CORE_PCI_H

#include <linux/vfio.h>

#include "../../uapi/vgpu_pci.h"
#include "config.h"

#define VGPU_PCI_REGION_REGISTERS \
	(VFIO_PCI_BAR0_REGION_INDEX + VGPU_PCI_BAR_REGISTERS)
#define VGPU_PCI_REGION_APERTURE \
	(VFIO_PCI_BAR0_REGION_INDEX + VGPU_PCI_BAR_APERTURE)

struct vgpu_pci;

/* A window, and where it lies in the aperture. */
struct vgpu_pci_place {
	__u32 window;
	__u32 flags; /* VGPU_WINDOW_IS_JOINED */
	__u64 offset;
	__u64 bytes;
};

/*
 * @channel is below VGPU_CHANNELS_MAX. Errors are those of the ioctls in
 * uapi/vgpu.h. A job calls all but @kick_locked, so they may sleep.
 */
struct vgpu_pci_ops {
	/* @capabilities has room for VGPU_CAPABILITIES_MAX bytes. */
	int (*describe)(struct vgpu_pci *pci, struct vgpu_info *info,
			void *capabilities);
	int (*get_busy)(struct vgpu_pci *pci, __u64 *ns);
	int (*get_memory)(struct vgpu_pci *pci, __u32 channel, __u64 *bytes);
	int (*open)(struct vgpu_pci *pci, __u32 channel,
		    struct vgpu_pci_place *rings);
	void (*close)(struct vgpu_pci *pci, __u32 channel,
		      enum vgpu_channel_state why);
	/*
	 * It rounds @bytes up to its own pages, and zeroes a new window. With a
	 * @key that is not 0, it does what VGPU_IOC_WINDOW_SHARE does.
	 */
	int (*alloc)(struct vgpu_pci *pci, __u32 channel, __u64 bytes,
		     __u64 key, struct vgpu_pci_place *place);
	int (*free)(struct vgpu_pci *pci, __u32 channel, __u32 window);
	/* After a reset: zeroes what the guest has written outside windows. */
	void (*wipe)(struct vgpu_pci *pci);
	void (*interrupt)(struct vgpu_pci *pci);
	/* The channel may be closed, or being opened or closed. */
	void (*kick_locked)(struct vgpu_pci *pci, __u32 channel);
};

/* The reset comes first. */
struct vgpu_pci_job {
	bool resets;
	bool has_command;
	bool is_awaited; /* by the write that brought the command */
	__u32 command;
};

struct vgpu_pci {
	const struct vgpu_pci_ops *ops;
	__u64 aperture_bytes;
	/* VGPU_PCI_SHARED_BYTES, all of which the guest can write. */
	struct vgpu_pci_shared *shared;

	/* Under the transport's lock */
	struct vgpu_pci_config config;
	struct vgpu_pci_job next;
	bool is_running;

	/* The running job's */
	__u32 resets;
	bool is_open[VGPU_CHANNELS_MAX];
};

/* What the transport owes after a write. */
enum vgpu_pci_duty {
	VGPU_PCI_DUTY_NONE,
	VGPU_PCI_DUTY_START, /* have the next job run */
	VGPU_PCI_DUTY_FINISH, /* and wait for it, before the write returns */
};

/* registers.c */
void vgpu_pci_init(struct vgpu_pci *pci, const struct vgpu_pci_ops *ops,
		   struct vgpu_pci_shared *shared, __u64 aperture_bytes);
/* The access fits @region, which is config space or the registers. */
void vgpu_pci_read_locked(const struct vgpu_pci *pci, __u32 region,
			  __u32 offset, __u8 *data, __u32 bytes);
enum vgpu_pci_duty vgpu_pci_write_locked(struct vgpu_pci *pci, __u32 region,
					 __u32 offset, const __u8 *data,
					 __u32 bytes);
/* As the VMM asks for it. The transport then owes VGPU_PCI_DUTY_FINISH. */
void vgpu_pci_reset_locked(struct vgpu_pci *pci);
/* The job may be empty. The device is busy until vgpu_pci_end_job_locked(). */
struct vgpu_pci_job vgpu_pci_begin_job_locked(struct vgpu_pci *pci);
void vgpu_pci_end_job_locked(struct vgpu_pci *pci);

/* command.c */
void vgpu_pci_run_job(struct vgpu_pci *pci, const struct vgpu_pci_job *job);
/* In the place of a job, when the VMM has gone. */
void vgpu_pci_close_channels(struct vgpu_pci *pci, enum vgpu_channel_state why);

/* region.c: what VFIO tells a VMM. Each leaves argsz and offset as they are. */
void vgpu_pci_describe_device(struct vfio_device_info *info);
int vgpu_pci_describe_region(const struct vgpu_pci *pci,
			     struct vfio_region_info *info);
int vgpu_pci_describe_irq(struct vfio_irq_info *info);
/* Whether an access begins and ends within a region. */
bool vgpu_pci_region_holds(const struct vgpu_pci *pci, __u64 region,
			   __u64 offset, __u64 bytes);

#endif
