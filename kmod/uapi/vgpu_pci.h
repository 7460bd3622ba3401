/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The PCI device that a guest sees; Documentation/internals/guest-device.md describes
 * it. Everything is little-endian, and values are only ever appended.
 */
#ifndef _UAPI_VGPU_PCI_H
#define _UAPI_VGPU_PCI_H

#include "vgpu.h"

#define VGPU_PCI_VENDOR 0x1234
#define VGPU_PCI_DEVICE 0x7667
#define VGPU_PCI_CLASS 0x1200 /* processing accelerator */

#define VGPU_PCI_BAR_REGISTERS 0 /* every access traps */
#define VGPU_PCI_BAR_APERTURE 2 /* plain memory, of the size that it says */
#define VGPU_PCI_REGISTERS_BYTES 0x4000

/* Registers take aligned 32-bit accesses. */
#define VGPU_PCI_REG_MAGIC 0x00 /* reads VGPU_PCI_MAGIC */
#define VGPU_PCI_REG_VERSION 0x04 /* reads VGPU_ABI_MAJOR << 16 | _MINOR */
#define VGPU_PCI_REG_COMMAND 0x08 /* as SUBMIT, and waits for the end */
#define VGPU_PCI_REG_DOORBELL 0x0c /* takes a channel: wakes its worker */
/* 0x10 must go on ignoring writes: guests of release 0.1.0 write to it. */
#define VGPU_PCI_REG_SUBMIT 0x14 /* starts an enum vgpu_pci_command */
#define VGPU_PCI_REG_BUSY 0x18 /* reads 1 during a command or a reset */
#define VGPU_PCI_MSIX_TABLE 0x2000
#define VGPU_PCI_MSIX_PBA 0x3000

#define VGPU_PCI_MAGIC 0x55504776 /* "vGPU" */
#define VGPU_PCI_MINOR_SUBMIT 3 /* the first version that has that register */

/*
 * One runs at a time. At its end the device stores the mailbox's result, last of
 * all, and raises the vector. The comments name the mailbox's fields: in -> out.
 */
enum vgpu_pci_command {
	VGPU_PCI_CMD_RESET = 1, /* closes every channel */
	VGPU_PCI_CMD_GET_INFO, /* fills vgpu_pci_shared's info and capabilities */
	VGPU_PCI_CMD_OPEN_CHANNEL, /* -> channel, and its rings' window, offset, bytes */
	VGPU_PCI_CMD_CLOSE_CHANNEL, /* channel */
	VGPU_PCI_CMD_WINDOW_ALLOC, /* channel, bytes -> window, offset */
	VGPU_PCI_CMD_WINDOW_FREE, /* channel, window */
	/* channel, bytes, a key in offset -> window, offset, flags */
	VGPU_PCI_CMD_WINDOW_SHARE,
	VGPU_PCI_CMD_GET_USE, /* fills vgpu_pci_shared's busy_ns and memory_bytes */
};

enum vgpu_pci_result {
	VGPU_PCI_OK,
	VGPU_PCI_UNSUPPORTED, /* no such command */
	VGPU_PCI_INVALID,
	VGPU_PCI_NOT_FOUND, /* no such channel or window */
	VGPU_PCI_NO_MEMORY, /* on the host */
	VGPU_PCI_NO_SPACE, /* in the aperture, or among the window ids */
	VGPU_PCI_NO_CHANNELS,
	VGPU_PCI_ENDED, /* the channel has */
	VGPU_PCI_DESTROYED, /* the vGPU was */
};

struct vgpu_pci_mailbox {
	__le32 result; /* enum vgpu_pci_result */
	__le32 channel; /* below VGPU_CHANNELS_MAX */
	__le32 window;
	__le32 flags; /* in, zero; out, VGPU_WINDOW_IS_JOINED */
	__le64 offset; /* in the aperture */
	__le64 bytes;
};

struct vgpu_pci_info {
	__le64 memory_limit_bytes;
	__le64 memory_used_bytes;
	__le32 capabilities_bytes;
	__le32 reserved;
	__u8 uuid[VGPU_UUID_SIZE];
	char name[VGPU_NAME_SIZE];
};

/* Windows start on multiples of this, so that any page size can map them. */
#define VGPU_PCI_WINDOW_ALIGN 0x10000

/* No window lies in the first bytes of the aperture, which hold this. */
#define VGPU_PCI_SHARED_BYTES 0x10000

/**
 * struct vgpu_pci_shared - the start of the aperture
 * @pending: a bit for each channel. The device sets it atomically and then
 *	raises MSI-X vector 0; the driver takes words by atomic exchange.
 * @mailbox: the arguments and results of a command
 * @resets: changes at each reset, which then raises the vector
 * @reserved0: zero
 * @info: as of the last GET_INFO
 * @reserved1: zero
 * @busy_ns: the vGPU's device time, as of the last GET_USE
 * @states: each open channel's enum vgpu_channel_state. A change sets its bit.
 * @memory_bytes: what each channel holds of the quota, as of the last GET_USE
 * @capabilities: as of the last GET_INFO
 */
struct vgpu_pci_shared {
	__le32 pending[VGPU_CHANNELS_MAX / 32];
	struct vgpu_pci_mailbox mailbox;
	__le32 resets;
	__u8 reserved0[188];
	struct vgpu_pci_info info; /* at 0x100 */
	__u8 reserved1[656];
	__le64 busy_ns;
	__le32 states[VGPU_CHANNELS_MAX]; /* at 0x400 */
	__le64 memory_bytes[VGPU_CHANNELS_MAX]; /* at 0x800 */
	__u8 capabilities[VGPU_CAPABILITIES_MAX]; /* at 0x1000 */
};

#endif
