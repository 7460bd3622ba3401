/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/* The generic netlink family of vgpu.ko. Values are only ever appended. */
#ifndef _UAPI_VGPU_NETLINK_H
#define _UAPI_VGPU_NETLINK_H

#define VGPU_GENL_NAME "vgpu"
#define VGPU_GENL_VERSION 1
#define VGPU_GENL_EVENTS "events"

#define VGPU_PROFILES_MAX 32 /* per device */
#define VGPU_PROFILE_NAME_SIZE 24 /* with the terminating NUL */
#define VGPU_INSTANCES_MAX 256 /* vGPUs per device */
#define VGPU_PCI_ADDRESS_SIZE 20 /* with the terminating NUL */
#define VGPU_WEIGHT_MAX 10000
#define VGPU_WEIGHT_WHOLE 1600 /* what a profile of the whole device weighs */

/* How a device's time vGPUs share it. */
enum vgpu_policy {
	VGPU_POLICY_WEIGHTED, /* by weight, and what is idle is lent */
	VGPU_POLICY_EQUAL, /* equally among those that have a channel */
	VGPU_POLICY_FIXED, /* each its weight in VGPU_WEIGHT_WHOLE */
};

enum vgpu_priority {
	VGPU_PRIORITY_LOW,
	VGPU_PRIORITY_NORMAL,
	VGPU_PRIORITY_HIGH,
};

/*
 * Every command but DEVICE_GET and GET needs CAP_SYS_ADMIN. An event carries what the
 * GET of its object would.
 */
enum vgpu_cmd {
	VGPU_CMD_UNSPEC,
	/*
	 * DEVICE, DEVICE_UUID, MEMORY_BYTES, FACTS, PROFILE..., [SLICE_US],
	 * [HANG_MS], [POLICY], [SLICES], [EXCLUSIVE], [KILL_HUNG_DIRECT],
	 * [PCI_ADDRESS], [OVERCOMMIT_BYTES], [PAGING_BYTES], [PAGE_ALL],
	 * [STEERED], [IDLE_MS], [NO_CHECKPOINTS], [ISOLATED]. The parent
	 * appears in /sys/class/mdev_bus as DEVICE, with types vgpu-*, or as
	 * PCI_ADDRESS, with types PCI_DRIVER-*.
	 */
	VGPU_CMD_DEVICE_ADD,
	VGPU_CMD_DEVICE_DEL, /* DEVICE; EBUSY unless it is empty */
	VGPU_CMD_DEVICE_GET, /* dump; without FACTS */
	/*
	 * DEVICE, PROFILE_NAME, UUID, [NAME], [OWNER_*], [TRUSTED], [limits].
	 * Admits the vGPU; the mdev with that UUID adopts it. EEXIST for a name or
	 * UUID in use, ENOSPC for a full device. NAME defaults to the UUID.
	 */
	VGPU_CMD_CREATE,
	VGPU_CMD_SET, /* UUID, [NAME], [OWNER_*], [TRUSTED], [limits] */
	/* UUID, [FORCE]. Revokes at once; EBUSY if in use and not forced. */
	VGPU_CMD_DESTROY,
	VGPU_CMD_GET, /* UUID, or dump */
	VGPU_CMD_CHANNEL_GET, /* CHANNEL, or dump */
	VGPU_CMD_CHANNEL_ABORT, /* CHANNEL, [CHANNEL_STATE]: ends it in a fault */
	VGPU_CMD_CREATED_NTF,
	VGPU_CMD_CHANGED_NTF,
	VGPU_CMD_DESTROYED_NTF,
	VGPU_CMD_CHANNEL_OPENED_NTF,
	VGPU_CMD_CHANNEL_ENDED_NTF,
	/* Its PCI function's driver has left. It has no PROFILE. */
	VGPU_CMD_DEVICE_LOST_NTF,
	/*
	 * UUID. Each begins to page, which lasts while the vGPU shows PAGING. A
	 * suspension fails with ENOMEM past PAGING_BYTES. Either lapses if a
	 * worker cannot carry it out.
	 */
	VGPU_CMD_SUSPEND,
	VGPU_CMD_RESUME,
	/*
	 * UUID, DEVICE. Its mdev stays where it is. EOPNOTSUPP if a channel cannot
	 * page, EACCES if DEVICE would not allow one, ENOSPC, or EBUSY until a
	 * suspension has emptied its channels.
	 */
	VGPU_CMD_MOVE,
	/*
	 * Its work has passed the hang timeout, and again after each further one.
	 * It stays live until CHANNEL_ABORT.
	 */
	VGPU_CMD_CHANNEL_OVERDUE_NTF,

	__VGPU_CMD_MAX
};

enum vgpu_attr {
	VGPU_A_UNSPEC,
	VGPU_A_PAD,

	VGPU_A_DEVICE, /* string */
	VGPU_A_DEVICE_UUID, /* 16 bytes */
	VGPU_A_MEMORY_FREE_BYTES, /* u64: not given to any vGPU */
	VGPU_A_FACTS, /* binary */
	VGPU_A_SLICE_US, /* u32 */
	VGPU_A_HANG_MS, /* u32 */
	VGPU_A_PROFILE, /* nest, repeated: PROFILE_NAME, limits, AVAILABLE */
	VGPU_A_PROFILE_NAME, /* string */
	VGPU_A_AVAILABLE, /* u32: how many more fit; in replies */

	VGPU_A_UUID, /* 16 bytes */
	VGPU_A_NAME, /* string: [A-Za-z0-9][A-Za-z0-9._-]* */
	VGPU_A_OWNER_UID, /* u32 */
	VGPU_A_OWNER_GID, /* u32; with it the node's mode is 0660, not 0600 */
	VGPU_A_FORCE, /* flag */
	VGPU_A_REVOKED, /* flag: destroyed, but its mdev is still there */
	VGPU_A_VM_OPEN, /* flag: its VFIO device is open */

	/* Limits */
	VGPU_A_MEMORY_BYTES, /* u64: a quota, or all that a device offers */
	VGPU_A_WEIGHT, /* u32: 1 to VGPU_WEIGHT_MAX */
	VGPU_A_CAP_PERCENT, /* u32: 1 to 100, or 0 for none */
	VGPU_A_PRIORITY, /* u32: enum vgpu_priority */
	VGPU_A_BANDWIDTH, /* u64: bytes per second, or 0 for none */

	/* Use */
	VGPU_A_MEMORY_USED_BYTES, /* u64 */
	VGPU_A_CHANNELS, /* u32 */
	VGPU_A_BUSY_NS, /* u64 */
	VGPU_A_THROTTLED_NS, /* u64 */
	VGPU_A_COPIED_BYTES, /* u64 */
	VGPU_A_FAULTS, /* u64 */
	VGPU_A_WAIT_NS, /* u64: the sum of all waits for a lease */
	VGPU_A_WAIT_BUCKETS, /* binary: u64[VGPU_WAIT_BUCKETS] */
	VGPU_A_DOORBELLS, /* u64 */
	VGPU_A_TRAPS, /* u64: every trapped access to a BAR */
	VGPU_A_INTERRUPTS, /* u64 */

	VGPU_A_CHANNEL, /* u64: an id that is never used again */
	VGPU_A_CHANNEL_STATE, /* u32: enum vgpu_channel_state */

	VGPU_A_WINDOW_BYTES, /* u64: host memory in a vGPU's windows */

	VGPU_A_POLICY, /* u32: enum vgpu_policy */
	/* u32: all of a device's, or, as a limit that is fixed, a space vGPU's */
	VGPU_A_SLICES,
	VGPU_A_SLICES_FREE, /* u32: not owned by any vGPU */
	VGPU_A_EXCLUSIVE, /* flag: time vGPUs or space vGPUs, never both */
	/* flag: a time vGPU's direct channel can be OVERDUE, and so be killed */
	VGPU_A_KILL_HUNG_DIRECT,

	VGPU_A_PCI_ADDRESS, /* string: as in sysfs, 0000:01:00.0 */
	VGPU_A_PCI_DRIVER, /* string: that function's driver; in replies */

	/* u64: time at work under a lease; unlike BUSY_NS, without overruns */
	VGPU_A_LEASED_NS,

	/* u64: how far a device's quotas together may pass its MEMORY_BYTES */
	VGPU_A_OVERCOMMIT_BYTES,
	VGPU_A_PAGING_BYTES, /* u64: host memory for buffers; 0 for no bound */
	VGPU_A_MEMORY_RESIDENT_BYTES, /* u64: the used bytes on the device */
	VGPU_A_PAGEABLE_BYTES, /* u64: those of them that a suspension would copy */
	VGPU_A_PAGED_BYTES, /* u64: buffers that have been sent either way */
	VGPU_A_SUSPENDED, /* flag */
	VGPU_A_PAGING, /* flag: a suspension, a resumption or a swap is under way */
	/* flag: gates page whatever they can, and direct ones are trusted to */
	VGPU_A_PAGE_ALL,
	/* flag: time vGPUs run side by side, and their gates steer the device */
	VGPU_A_STEERED,
	/*
	 * u32: while a channel's gate is open, its process, or 0 if that is unknown
	 * or gone. In the caller's PID namespace, and in an event the initial one.
	 */
	VGPU_A_GATE_PID,
	VGPU_A_DIRECT, /* flag: that process is the channel's client */
	/* u32: the process that opened a channel, while that lives and has it */
	VGPU_A_CLIENT_PID,
	VGPU_A_OPENER_UID, /* u32: who opened a direct channel, by effective id */
	/* u64: while work that passed the hang timeout goes on, its lease, or 0 */
	VGPU_A_OVERDUE,
	VGPU_A_KEEPS_ROOM, /* flag: what is overdue is an order to page */
	VGPU_A_IDLE_MS, /* u32: a vGPU that has no work for so long is paged out */
	VGPU_A_NO_CHECKPOINTS, /* flag: no gate is paged as a whole */
	VGPU_A_OBSTACLE, /* u32: a channel's enum vgpu_obstacle, if it has one */
	/*
	 * flag: only a TRUSTED vGPU gives a direct channel to a process in a
	 * container. It changes at once, even if DEVICE_ADD says EBUSY.
	 */
	VGPU_A_ISOLATED,
	/* u32: 0 or 1. A SET of it ends each channel that is not allowed, as EXPELLED. */
	VGPU_A_TRUSTED,

	__VGPU_A_MAX
};

#define VGPU_A_MAX (__VGPU_A_MAX - 1)

/*
 * A wait counts in the first bucket whose bound it does not pass. The last
 * bucket has no bound.
 */
#define VGPU_WAIT_BUCKETS 10
#define VGPU_WAIT_BOUND_NS(bucket) (16000ULL << (2 * (bucket)))

#endif
