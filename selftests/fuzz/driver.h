/* SPDX-License-Identifier: MIT */
/*
 * An OpenCL driver that does no work. It follows each handle and host pointer as
 * a real one would, and aborts if memory is used that nobody has zeroed.
 */
#ifndef VGPU_FUZZ_DRIVER_H
#define VGPU_FUZZ_DRIVER_H

#include "daemon/worker/opencl/vendor.h"
#include "selftests/fuzz/worker.h"

void driver_start(void);

#endif
