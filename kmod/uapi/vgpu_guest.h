/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/* What only a guest's /dev/vgpu/NAME has, beside the calls of vgpu.h. */
#ifndef _UAPI_VGPU_GUEST_H
#define _UAPI_VGPU_GUEST_H

#include "vgpu.h"

/*
 * A node in /dev that every user can open while a vGPU serves NVIDIA's nodes. It takes
 * VGPU_IOC_GET_INFO, _GET_CAPABILITIES and _GET_ACTIVITY for that vGPU, and no more.
 */
#define VGPU_MONITOR_NODE "vgpu-monitor"

/**
 * struct vgpu_nvidia - VGPU_IOC_OFFER_NVIDIA; needs CAP_SYS_ADMIN, and no channel
 * @minor: of the card's node on the host; below 255
 * @flags: zero
 * @version: of the host's driver, such as "580.95.05"
 * @bus_id: the card's address on the host, such as "0000:3b:00.0"
 * @uuid: the card's, such as "GPU-..."
 * @model: the card's name
 *
 * From then on this vGPU serves /dev/nvidiactl, /dev/nvidiaMINOR and /dev/nvidia-uvm,
 * until it is unplugged. Each text is printable and ends with a NUL. The call may be
 * repeated, to replace what was said. It fails with EBUSY if another vGPU or NVIDIA's
 * own driver has the nodes.
 */
struct vgpu_nvidia {
	__u32 minor;
	__u32 flags;
	char version[32];
	char bus_id[16];
	char uuid[48];
	char model[64];
};

#define VGPU_IOC_OFFER_NVIDIA _IOW(VGPU_IOC_TYPE, 0x30, struct vgpu_nvidia)

#endif
