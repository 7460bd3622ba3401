/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a channel may have and may ask for, with either mediator. */
#ifndef VGPU_CORE_CHANNEL_H
#define VGPU_CORE_CHANNEL_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdbool.h>
#endif

#include "../../uapi/vgpu.h"

/*
 * How long a channel waits for its worker. It must outlast a restart of vgpud,
 * and a vGPU's whole queue of channels at the slowest rate of starting workers.
 */
#define VGPU_CORE_CHANNEL_WAIT_MS 60000

/* Each open makes work for vgpud, which serves every tenant. */
#define VGPU_CORE_CHANNEL_OPEN_INTERVAL_NS 10000000ULL

/* An instance's requests may hold its device's lock so long at once, then 5%. */
#define VGPU_CORE_CHANNEL_RATION_BURST_NS 500000000ULL
#define VGPU_CORE_CHANNEL_RATION_PARTS 20

/* An end is final, and its first cause stays. */
static inline bool vgpu_core_channel_has_ended(enum vgpu_channel_state state)
{
	return state > VGPU_CHANNEL_LIVE;
}

/* For an instance that has @channels: -EUSERS if it may have no more. */
int vgpu_core_channel_check_open(__u32 channels);

/*
 * -EACCES if a process may not have a direct channel, on a device that is
 * @isolated and an instance that is @trusted. @on_host is whether the process is
 * known to be in the host's own PID namespace, and to have the host's own folder of
 * nodes or sockets. A container is given only its vGPU's.
 */
int vgpu_core_channel_check_direct(bool isolated, bool trusted, bool on_host);

/*
 * For a mediator that does not charge opens as its own time. An instance may open
 * all its channels at once, and then one in each interval: -EAGAIN until then.
 * @clock_ns starts at 0, and is when its opens so far are paid for.
 */
int vgpu_core_channel_throttle_open(__u64 *clock_ns, __u64 now);

/*
 * For a mediator that serves requests in the caller's thread. @clock_ns starts at
 * 0, and is when the time that the instance has taken so far is paid for.
 */
void vgpu_core_channel_spend_ration(__u64 *clock_ns, __u64 since, __u64 now);
/* How long its next request must wait; mostly 0. */
__u64 vgpu_core_channel_ration_wait(__u64 clock_ns, __u64 now);

/*
 * For an instance with a memory quota of @quota_bytes, whose windows and rings
 * hold @used_bytes: -ENOSPC if it may not have @bytes more.
 */
int vgpu_core_channel_check_window(__u64 quota_bytes, __u64 used_bytes,
				   __u64 bytes);

/* -EPIPE if the ioctl @cmd would give something to a channel that has ended. */
int vgpu_core_channel_check_state(enum vgpu_channel_state state,
				  unsigned int cmd);

/*
 * -EPERM if the ioctl @cmd charges buffers that the gate is not trusted to page,
 * or if a direct gate asks to skip metering.
 */
int vgpu_core_channel_check_charge(bool is_direct, bool page_all,
				   unsigned int cmd);

#endif
