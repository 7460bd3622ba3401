/* SPDX-License-Identifier: MIT */
/*
 * What vgpu-vfio says to vgpu-mediator, besides the calls of socket_abi.h.
 *
 * vgpu-vfio inherits its VMM's socket as standard input, and a link to the
 * mediator, which hangs up when the vGPU is destroyed. Each of the guest's channels
 * has a connection of its own. Windows lie in the VM's aperture, and vgpu-vfio
 * places them: WINDOW_ALLOC takes the offset. WINDOW_FREE fails with EBUSY while
 * the worker has the window mapped, since nobody can take that mapping away.
 *
 * WINDOW_SHARE takes an offset too, for the case that its window is new. If that is 0,
 * it can only join, and otherwise fails with ENOENT.
 */
#ifndef SHARED_VM_LINK_H
#define SHARED_VM_LINK_H

#include <stdint.h>

#include "libvgpu/transport/socket_abi.h"

#define VM_LINK_PROGRAM "vgpu-vfio"
#define VM_LINK_FD 3
#define VM_LINK_EXIT_PROTOCOL 3 /* its status, if the VMM broke that */
/* In the runtime folder: a vfio-user socket for each vGPU, named by its UUID. */
#define VM_LINK_DIR "vms"

#define VM_LINK_CALL(number) _IOWR(VGPU_IOC_TYPE, number, struct vgpu_window)

/* On the link. Each reply carries a descriptor, and the first two its size. */
#define VM_LINK_GET_APERTURE VM_LINK_CALL(0x90)
#define VM_LINK_GET_COUNTERS VM_LINK_CALL(0x91)
#define VM_LINK_CONNECT VM_LINK_CALL(0x92)

/* On a connection: OPEN_CHANNEL, with the rings at the offset. */
#define VM_LINK_OPEN VM_LINK_CALL(0x93)
/*
 * Ends the channel, with the id as its state. The mediator hangs up once the
 * worker has gone too, and the windows' places are free.
 */
#define VM_LINK_LEAVE VM_LINK_CALL(0x94)
/* Ends all of the VM's channels, before the aperture is cleared under them. */
#define VM_LINK_QUIT VM_LINK_CALL(0x95)
/* On either. Its one process has the memory of the connection's channel, if any. */
#define VM_LINK_GET_USE _IOR(VGPU_IOC_TYPE, 0x96, struct vgpu_activity)

struct vm_counters {
	_Atomic uint64_t traps;
	_Atomic uint64_t interrupts;
};

#endif
