/* SPDX-License-Identifier: MIT */
/* A call's way on from its handler to the vendor's library. */
#ifndef CUDA_VENDOR_H
#define CUDA_VENDOR_H

#include "libvgpu/cuda/common/call.h"
#include "libvgpu/cuda/direct/runtime/handlers.h"
#include "libvgpu/cuda/driver/driver.h"
#include "libvgpu/gate/account.h"

/* The C calling conventions that CUDA runs on ignore spare arguments. */
static inline int call_vendor(const struct call *call)
{
	int (*vendors)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t) = call->hook->vendors;
	const uint64_t *a = call->args;

	return vendors(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8],
		       a[9], a[10]);
}

/* The first kernel that uses the device's heap allocates it, and fails in its own way. */
static inline int call_vendor_work(const struct call *call)
{
	unsigned int refusals = vgpu_account_refusals;
	int err = call_vendor(call);

	return err == CUDA_LAUNCH_OUT_OF_RESOURCES &&
			       refusals != vgpu_account_refusals ?
		       CUDA_OUT_OF_MEMORY :
		       err;
}

#endif
