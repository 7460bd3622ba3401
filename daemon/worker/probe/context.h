/* SPDX-License-Identifier: MIT */
/* What a context takes of a card's memory, which every tenant's quota pays for. */
#ifndef PROBE_CONTEXT_H
#define PROBE_CONTEXT_H

#include "daemon/worker/opencl/vendor.h"

/* OpenCL has no such query, so this asks NVML. It is 0 where there is none. */
uint64_t context_measure(const struct vendor_device *device, const char *uuid);

#endif
