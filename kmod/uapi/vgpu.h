/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The character device of a vGPU, /dev/vgpu/NAME: the same on a host and in a
 * guest. A client opens it, and VGPU_IOC_OPEN_CHANNEL makes that descriptor
 * the client's end of a channel. The worker's end is a descriptor of
 * /dev/vgpu-control after VGPU_IOC_ATTACH.
 *
 * VGPU_IOC_OPEN_DIRECT is for a client that has the device's own driver. It makes
 * the descriptor the only end of a channel that is live at once and has no rings
 * or windows. That end is a gate: it has the calls and the status page of a
 * worker's end. A guest's device answers EOPNOTSUPP. On a device with
 * VGPU_A_ISOLATED, it may fail with EACCES.
 *
 * Each end has a counted event. poll() reports POLLIN while the count is not
 * zero, and POLLHUP once the channel has ended. read() of 8 bytes takes the
 * count, as it does on an eventfd.
 *
 * Flags and reserved fields must be zero.
 */
#ifndef _UAPI_VGPU_H
#define _UAPI_VGPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define VGPU_ABI_MAJOR 1
#define VGPU_ABI_MINOR 4

#define VGPU_NAME_SIZE 64 /* with the terminating NUL */
#define VGPU_UUID_SIZE 16
#define VGPU_CAPABILITIES_MAX 32768
#define VGPU_SLICES_MAX 64 /* per device */
#define VGPU_CHANNELS_MAX 256 /* per vGPU */
#define VGPU_WINDOWS_MAX 256 /* per channel; every id is below this */
#define VGPU_SHARED_WINDOWS_MAX 256 /* per vGPU */
#define VGPU_WINDOW_ALLOWANCE_BYTES (1ULL << 28) /* for rings and staging */

/*
 * All windows of one vGPU fit its aperture: its quota, rounded up to a power of
 * two within these bounds. Older firmware has 32 GiB for all of a VM's BARs.
 */
#define VGPU_APERTURE_MIN (1ULL << 31)
#define VGPU_APERTURE_MAX (1ULL << 34)

static inline __u64 vgpu_aperture_bytes(__u64 quota_bytes)
{
	__u64 bytes = VGPU_APERTURE_MIN;

	while (bytes < quota_bytes && bytes < VGPU_APERTURE_MAX)
		bytes *= 2;
	return bytes;
}

/* Two windows come with a channel, and cannot be freed. */
#define VGPU_WINDOW_STATUS 0 /* struct vgpu_status; each end has its own */
#define VGPU_WINDOW_RINGS 1
#define VGPU_STATUS_BYTES 4096
#define VGPU_RINGS_BYTES (512 * 1024)

enum vgpu_channel_state {
	VGPU_CHANNEL_WAITING, /* for a worker */
	VGPU_CHANNEL_LIVE,
	/* From here on the channel has ended, and the value says why. */
	VGPU_CHANNEL_CLIENT_GONE,
	VGPU_CHANNEL_WORKER_GONE,
	VGPU_CHANNEL_NO_WORKER,
	VGPU_CHANNEL_HUNG,
	VGPU_CHANNEL_DESTROYED,
	VGPU_CHANNEL_RESET,
	VGPU_CHANNEL_NO_HOST_MEMORY, /* for its worker, new or running */
	VGPU_CHANNEL_EXPELLED, /* its worker passed another bound, or it is direct and lacks trust */
	VGPU_CHANNEL_DISCONNECTED, /* from its host; only a relay says so */
};

/* Nobody else waits, so a gate that runs out of work may keep its lease. */
#define VGPU_LEASE_OPEN_ENDED (1U << 0)
/* A bandwidth limit is set: copies must pass VGPU_IOC_CHARGE_COPY. */
#define VGPU_LEASE_METER_COPIES (1U << 1)
/* The device is short of memory: host copies of buffers may be kept for reuse. */
#define VGPU_LEASE_OVERSUBSCRIBED (1U << 2)
/* What the gate has charged may lack room on the device, until it has a lease. */
#define VGPU_LEASE_BLOCKED (1U << 3)
/* The device has VGPU_A_PAGE_ALL. It shows from the gate's start. */
#define VGPU_LEASE_PAGE_ALL (1U << 4)
/* The gate must send VGPU_IOC_REPORT_USE, and obey struct vgpu_steering. */
#define VGPU_LEASE_STEERED (1U << 5)
/* The vGPU is suspended. A steered gate with nothing to page out stops at once. */
#define VGPU_LEASE_SUSPENDED (1U << 6)
/* It runs beside the holder's. The gate reports every few ms, or loses it. */
#define VGPU_LEASE_CONCURRENT (1U << 7)
/* The device is overcommitted, and the gate is paged as a whole to make room. */
#define VGPU_LEASE_SWAPS_WHOLE (1U << 8)
/* The vGPU's work has lately started by itself, so this steered gate may not rest. */
#define VGPU_LEASE_WARY (1U << 9)
/* The steered gate is to read each new figure of the device's load. */
#define VGPU_LEASE_WANTS_LOAD (1U << 10)

/**
 * struct vgpu_steering - what a steered gate tells the device's own scheduler
 * @turn_us: how long its work may keep the device while others wait
 * @report_us: how long it may run from one VGPU_IOC_REPORT_USE to the next
 * @pause_us: for how long its work stops, from when it sees @pauses change; 0
 *	ends a pause. The gate starts its work again by itself.
 * @pauses: counts the orders in @pause_us. The mediator stores it after that,
 *	with release ordering.
 *
 * All are 0 until the mediator has weighed the gate's first reports of use.
 */
struct vgpu_steering {
	__u32 turn_us;
	__u32 report_us;
	__u32 pause_us;
	__u32 pauses;
};

/**
 * struct vgpu_lease - what a gate may do now
 * @generation: names the lease and is never used again; 0 while there is none.
 *	The mediator stores it last, with release ordering.
 * @slices: where the gate's work may run, a bit each; 0 for the whole device.
 *	It holds with or without a lease, and may change under work in flight.
 * @inflight_us: how much estimated device time the gate may have in flight
 * @flags: VGPU_LEASE_*
 * @revoked: the newest generation that was taken back from this gate. The gate
 *	answers each new value with DRAINED or DRAINED_WANT for that generation,
 *	once nothing is in flight, unless it has already left that generation.
 *	It gets no other lease until then.
 * @paging: counts orders about the memory of VGPU_IOC_CHARGE_BUFFER. An odd one
 *	sends it to the host, once nothing is in flight, and an even one brings it
 *	back. The gate answers each new value with PAGED, and gets no lease until
 *	it has answered an even one. If it has charged a buffer of 0 bytes, the
 *	vGPU may by then be on another device, whose capabilities VGPU_IOC_GET_CAPABILITIES gives.
 * @steering: with VGPU_LEASE_STEERED
 * @bandwidth: with VGPU_LEASE_METER_COPIES, the limit in bytes per second. When
 *	it changes, the gate scales what is left of each copy's delay to match.
 * @paging_bytes: how much was on its way from the device to the host, with this
 *	gate's part, at the newest order in @paging. The mediator stores it
 *	before that.
 */
struct vgpu_lease {
	__aligned_u64 generation;
	__aligned_u64 slices;
	__u32 inflight_us;
	__u32 flags;
	__aligned_u64 revoked;
	__aligned_u64 paging;
	struct vgpu_steering steering;
	__aligned_u64 bandwidth;
	__aligned_u64 paging_bytes;
};

/* The vGPU has passed its part of the mediator's time, and requests have waited. */
#define VGPU_STATUS_RATIONED (1U << 0)

/**
 * struct vgpu_status - a page that only the mediator writes
 * @state: enum vgpu_channel_state
 * @flags: VGPU_STATUS_*
 * @lease: on the worker's page; zero on the client's
 *
 * The mediator never reads the page back, and counts an event after a change.
 */
struct vgpu_status {
	__u32 state;
	__u32 flags;
	struct vgpu_lease lease;
};

/**
 * struct vgpu_info - VGPU_IOC_GET_INFO; needs no channel
 * @abi_major: VGPU_ABI_MAJOR of the mediator
 * @abi_minor: VGPU_ABI_MINOR of the mediator
 * @capabilities_bytes: the size of the device's capabilities
 * @reserved: zero
 * @memory_limit_bytes: the quota
 * @memory_used_bytes: what all of the vGPU's channels hold
 * @uuid: the vGPU's UUID
 * @name: the vGPU's name
 */
struct vgpu_info {
	__u32 abi_major;
	__u32 abi_minor;
	__u32 capabilities_bytes;
	__u32 reserved;
	__aligned_u64 memory_limit_bytes;
	__aligned_u64 memory_used_bytes;
	__u8 uuid[VGPU_UUID_SIZE];
	char name[VGPU_NAME_SIZE];
};

/**
 * struct vgpu_capabilities - VGPU_IOC_GET_CAPABILITIES; needs no channel
 * @address: where to put the capabilities, which the mediator stores and never parses
 * @bytes: in, the room there (ENOSPC if too little); out, their size
 * @flags: zero
 */
struct vgpu_capabilities {
	__aligned_u64 address;
	__u32 bytes;
	__u32 flags;
};

/**
 * struct vgpu_process - a client of a vGPU
 * @pid: in the caller's PID namespace
 * @reserved: zero
 * @memory_bytes: what its channels hold
 */
struct vgpu_process {
	__u32 pid;
	__u32 reserved;
	__aligned_u64 memory_bytes;
};

/* It is part of the number of VGPU_IOC_GET_ACTIVITY, and so never changes. */
#define VGPU_ACTIVITY_PROCESSES 256

/**
 * struct vgpu_activity - VGPU_IOC_GET_ACTIVITY; needs no channel
 * @busy_ns: the device time that the vGPU has been charged
 * @slices: those that a space vGPU owns, a bit each; 0 for a time vGPU
 * @process_count: how many of @processes are filled
 * @reserved: zero
 * @processes: the clients that the caller's PID namespace can see, or the first
 *	that fit
 *
 * In a guest, the clients are the guest's own, and @slices is 0.
 */
struct vgpu_activity {
	__aligned_u64 busy_ns;
	__aligned_u64 slices;
	__u32 process_count;
	__u32 reserved;
	struct vgpu_process processes[VGPU_ACTIVITY_PROCESSES];
};

/* It was made when the vGPU's windows, with it, passed VGPU_APERTURE_MIN. */
#define VGPU_WINDOW_IS_EXTRA (1U << 0)
/* It was there before this VGPU_IOC_WINDOW_SHARE, and so may hold data. */
#define VGPU_WINDOW_IS_JOINED (1U << 1)
/* Any number of workers may have it, though the vGPU is charged only once. */
#define VGPU_WINDOW_IS_SHARED (1U << 2)

/**
 * struct vgpu_window - VGPU_IOC_WINDOW_ALLOC, _QUERY and _FREE
 * @bytes: a multiple of the page size; in for ALLOC, out for QUERY
 * @offset: out, the offset for mmap()
 * @id: out for ALLOC, in for QUERY and FREE
 * @flags: in, zero; out for a worker's QUERY, VGPU_WINDOW_IS_EXTRA and _IS_SHARED
 *
 * ALLOC fails with ENOSPC when the aperture or the ids have run out, and may
 * once the vGPU's windows pass its quota by VGPU_WINDOW_ALLOWANCE_BYTES.
 */
struct vgpu_window {
	__aligned_u64 bytes;
	__aligned_u64 offset;
	__u32 id;
	__u32 flags;
};

/**
 * struct vgpu_shared_window - VGPU_IOC_WINDOW_SHARE
 * @window: as for ALLOC; its flags may come back as VGPU_WINDOW_IS_JOINED
 * @key: in, not zero
 *
 * If a client of the same vGPU has a window of that key, the new id stands for the
 * same pages; EINVAL if their size is another. Otherwise this makes them, as ALLOC
 * does. They count once against the vGPU, until the last such id has gone.
 *
 * It also fails with ENOSPC past VGPU_SHARED_WINDOWS_MAX, and if one channel's ids
 * would stand for more than its vGPU may have. A guest's device answers EOPNOTSUPP,
 * since its driver keeps the keys to itself.
 */
struct vgpu_shared_window {
	struct vgpu_window window;
	__aligned_u64 key;
};

enum vgpu_gate_report {
	/* Has work: asks for a lease, or goes on with the one that it kept. */
	VGPU_GATE_WANT,
	/* Has no work and nothing in flight, but may still use its lease. */
	VGPU_GATE_IDLE,
	/* Has nothing in flight, and will not use this generation again. */
	VGPU_GATE_DRAINED,
	/* DRAINED and then WANT, as one step. */
	VGPU_GATE_DRAINED_WANT,
	/* Has carried out an order to page. */
	VGPU_GATE_PAGED,
	/* Cannot carry it out, and has left its buffers where they were. */
	VGPU_GATE_PAGING_FAILED,
	/* Says what keeps it from being paged as a whole, if anything does. */
	VGPU_GATE_OBSTACLE,
};

/*
 * A gate that can send all of its memory to the host at once, as a checkpoint of
 * a CUDA process does, says so by reporting NONE. All of its charges, old and
 * new, are buffers from then on, and it must follow its vGPU to another device.
 * One that has charged a BUFFER itself cannot do that.
 */
enum vgpu_obstacle {
	VGPU_OBSTACLE_NONE,
	/* Why the last order failed. It gets more of them. */
	VGPU_OBSTACLE_HOST_MEMORY,
	VGPU_OBSTACLE_BUSY,
	/* From here on its memory is pinned: no buffer, and any order is taken back. */
	VGPU_OBSTACLE_HALTED, /* its vGPU was suspended while it was BUSY */
	VGPU_OBSTACLE_MANAGED,
	VGPU_OBSTACLE_SHARED,
	VGPU_OBSTACLE_FOREIGN, /* it has the card through another library too */
	VGPU_OBSTACLE_CARDS,
	VGPU_OBSTACLE_PARTITION,
	VGPU_OBSTACLE_OLD_DRIVER,
	VGPU_OBSTACLE_REFUSED,
	VGPU_OBSTACLE_NO_PROC,
	VGPU_OBSTACLE_SETTING, /* the device has VGPU_A_NO_CHECKPOINTS */
	VGPU_OBSTACLE_BUDGET, /* it would pass VGPU_A_PAGING_BYTES */
	/* For good: its memory is away and cannot return. It gives its room up. */
	VGPU_OBSTACLE_LOST,

	__VGPU_OBSTACLE_MAX
};

static inline int vgpu_obstacle_pins(enum vgpu_obstacle obstacle)
{
	return obstacle >= VGPU_OBSTACLE_HALTED;
}

/**
 * struct vgpu_report - VGPU_IOC_REPORT
 * @generation: the lease that the gate is in or is leaving, or 0; or the order
 *	to page that it answers; or an enum vgpu_obstacle
 * @copied_bytes: moved between host and device since the last report
 * @report: enum vgpu_gate_report
 * @flags: zero
 * @light: not zero if the gate has lately been idle for longer than it has worked
 * @busy_us: how long it had work in flight under VGPU_LEASE_CONCURRENT, since the last
 *	report. Neither counts in an answer to an order to page.
 */
struct vgpu_report {
	__aligned_u64 generation;
	__aligned_u64 copied_bytes;
	__u32 report;
	__u8 flags;
	__u8 light;
	__u16 busy_us;
};

/* The gate has no work, and sends no more reports until it has. */
#define VGPU_USE_RESTING (1U << 0)
/* It has just read @busy_permille from the device. */
#define VGPU_USE_FRESH (1U << 1)
/* Its work has just ended, as far as it knows, and no more has come. */
#define VGPU_USE_LULL (1U << 2)
/* It hears of no launch and no wait, so @think_ns says nothing. */
#define VGPU_USE_BLIND (1U << 4)
/* It hears only a doorbell, so @think_ns lacks the time for which it idled on the device. */
#define VGPU_USE_RUNG (1U << 5)

/**
 * struct vgpu_use - VGPU_IOC_REPORT_USE: a steered gate since its last report
 * @run_ns: its residencies on the device, without @idle_ns and the cost of switching
 * @sure_ns: the part of that in which it certainly had work
 * @idle_ns: the part of its residencies in which it seemed to have none
 * @switch_ns: what switching to it and from it cost the device
 * @queued_ns: the time before each residency that followed a whole turn or a pause
 * @away_ns: the time before each other residency
 * @think_ns: the time outside pauses in which it did not wait for its work
 * @busy_permille: how busy the device has lately been, for anyone
 * @aways: how many times @away_ns is the sum of
 * @flags: VGPU_USE_*
 *
 * After a rest, a blind gate gives what it has found of its residencies as @idle_ns.
 * Fails with EOPNOTSUPP without VGPU_LEASE_STEERED. vgpu_video.h has its other form.
 */
struct vgpu_use {
	__aligned_u64 run_ns;
	__aligned_u64 sure_ns;
	__aligned_u64 idle_ns;
	__aligned_u64 switch_ns;
	__aligned_u64 queued_ns;
	__aligned_u64 away_ns;
	__aligned_u64 think_ns;
	__u16 busy_permille;
	__u16 aways;
	__u32 flags;
};

/**
 * struct vgpu_charge - VGPU_IOC_CHARGE_* and VGPU_IOC_UNCHARGE_*
 * @bytes: in
 * @delay_ns: out for CHARGE_COPY, how long the copy must wait before it starts
 *
 * A BUFFER is memory that the gate can page. After a charge of that, of 0 bytes
 * too, it gets the orders of struct vgpu_lease. A charge of memory fails with
 * EDQUOT past the quota, and with ENOMEM if paging could not make room for it. It
 * may end the gate's lease, until there is room.
 */
struct vgpu_charge {
	__aligned_u64 bytes;
	__aligned_u64 delay_ns;
};

/**
 * struct vgpu_attach - VGPU_IOC_ATTACH; needs CAP_SYS_ADMIN
 * @channel: the id of a channel that waits for a worker, from netlink
 * @flags: zero
 */
struct vgpu_attach {
	__aligned_u64 channel;
	__aligned_u64 flags;
};

#define VGPU_IOC_TYPE 0xB9

/* Both ends */
#define VGPU_IOC_GET_INFO _IOR(VGPU_IOC_TYPE, 0x00, struct vgpu_info)
#define VGPU_IOC_GET_CAPABILITIES \
	_IOWR(VGPU_IOC_TYPE, 0x01, struct vgpu_capabilities)
#define VGPU_IOC_KICK _IO(VGPU_IOC_TYPE, 0x02) /* counts the peer's event */
#define VGPU_IOC_WINDOW_QUERY _IOWR(VGPU_IOC_TYPE, 0x03, struct vgpu_window)

/* Any descriptor but a worker's */
#define VGPU_IOC_GET_ACTIVITY _IOR(VGPU_IOC_TYPE, 0x04, struct vgpu_activity)

/* The client's end. Opening fails with EUSERS past VGPU_CHANNELS_MAX. */
#define VGPU_IOC_OPEN_CHANNEL _IO(VGPU_IOC_TYPE, 0x10)
#define VGPU_IOC_WINDOW_ALLOC _IOWR(VGPU_IOC_TYPE, 0x11, struct vgpu_window)
#define VGPU_IOC_WINDOW_FREE _IOW(VGPU_IOC_TYPE, 0x12, struct vgpu_window)
#define VGPU_IOC_OPEN_DIRECT _IO(VGPU_IOC_TYPE, 0x13)
#define VGPU_IOC_WINDOW_SHARE \
	_IOWR(VGPU_IOC_TYPE, 0x14, struct vgpu_shared_window)

/*
 * The worker's end. A direct end has all but ATTACH and SKIP_METERING, and those
 * for a BUFFER only with VGPU_LEASE_PAGE_ALL.
 */
#define VGPU_IOC_ATTACH _IOW(VGPU_IOC_TYPE, 0x20, struct vgpu_attach)
#define VGPU_IOC_REPORT _IOW(VGPU_IOC_TYPE, 0x21, struct vgpu_report)
#define VGPU_IOC_CHARGE_MEMORY _IOW(VGPU_IOC_TYPE, 0x22, struct vgpu_charge)
#define VGPU_IOC_UNCHARGE_MEMORY _IOW(VGPU_IOC_TYPE, 0x23, struct vgpu_charge)
#define VGPU_IOC_CHARGE_COPY _IOWR(VGPU_IOC_TYPE, 0x24, struct vgpu_charge)
#define VGPU_IOC_CHARGE_BUFFER _IOW(VGPU_IOC_TYPE, 0x25, struct vgpu_charge)
#define VGPU_IOC_UNCHARGE_BUFFER _IOW(VGPU_IOC_TYPE, 0x26, struct vgpu_charge)
#define VGPU_IOC_REPORT_USE _IOW(VGPU_IOC_TYPE, 0x27, struct vgpu_use)
/*
 * The gate cannot see its copies. Fails with EBUSY if the vGPU has a bandwidth
 * limit. Otherwise setting one fails with EBUSY, until the worker has gone.
 */
#define VGPU_IOC_SKIP_METERING _IO(VGPU_IOC_TYPE, 0x28)

#endif
