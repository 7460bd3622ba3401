// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/errno.h>

#include "channel.h"

int vgpu_core_channel_check_open(__u32 channels)
{
	return channels < VGPU_CHANNELS_MAX ? 0 : -EUSERS;
}

/* Its reports are believed, and an isolated container's worker makes those. */
int vgpu_core_channel_check_direct(bool isolated, bool trusted, bool on_host)
{
	return isolated && !trusted && !on_host ? -EACCES : 0;
}

int vgpu_core_channel_throttle_open(__u64 *clock_ns, __u64 now)
{
	const __u64 interval = VGPU_CORE_CHANNEL_OPEN_INTERVAL_NS;

	if (*clock_ns > now + VGPU_CHANNELS_MAX * interval)
		return -EAGAIN;
	if (*clock_ns < now)
		*clock_ns = now;
	*clock_ns += interval;
	return 0;
}

void vgpu_core_channel_spend_ration(__u64 *clock_ns, __u64 since, __u64 now)
{
	if (*clock_ns < since)
		*clock_ns = since;
	*clock_ns += (now - since) * VGPU_CORE_CHANNEL_RATION_PARTS;
}

__u64 vgpu_core_channel_ration_wait(__u64 clock_ns, __u64 now)
{
	__u64 limit = now + VGPU_CORE_CHANNEL_RATION_BURST_NS *
				    VGPU_CORE_CHANNEL_RATION_PARTS;

	return clock_ns > limit ? clock_ns - limit : 0;
}

/* Windows cannot be swapped, so a small instance gets few. */
int vgpu_core_channel_check_window(__u64 quota_bytes, __u64 used_bytes,
				   __u64 bytes)
{
	__u64 limit = vgpu_aperture_bytes(quota_bytes);

	if (quota_bytes < limit - VGPU_WINDOW_ALLOWANCE_BYTES)
		limit = quota_bytes + VGPU_WINDOW_ALLOWANCE_BYTES;
	/* The quota may have been lowered under what is in use. */
	return used_bytes <= limit && bytes <= limit - used_bytes ? 0 : -ENOSPC;
}

/* It may still report and give back, so that its work and its memory drain. */
int vgpu_core_channel_check_state(enum vgpu_channel_state state,
				  unsigned int cmd)
{
	switch (cmd) {
	case VGPU_IOC_WINDOW_ALLOC:
	case VGPU_IOC_WINDOW_SHARE:
	case VGPU_IOC_CHARGE_MEMORY:
	case VGPU_IOC_CHARGE_BUFFER:
	case VGPU_IOC_CHARGE_COPY:
	case VGPU_IOC_SKIP_METERING:
		return vgpu_core_channel_has_ended(state) ? -EPIPE : 0;
	default:
		return 0;
	}
}

/* Room that a tenant's own process would not give up could not be taken from it. */
int vgpu_core_channel_check_charge(bool is_direct, bool page_all,
				   unsigned int cmd)
{
	if (cmd == VGPU_IOC_CHARGE_BUFFER && is_direct && !page_all)
		return -EPERM;
	/* Or a tenant could veto a limit that its workers would keep to. */
	if (cmd == VGPU_IOC_SKIP_METERING && is_direct)
		return -EPERM;
	return 0;
}
