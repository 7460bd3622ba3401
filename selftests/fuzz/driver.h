/* SPDX-License-Identifier: MIT */
/*
 * An OpenCL driver that does no work. It follows each handle and host pointer as
 * a real one would, and aborts if memory is used that nobody has zeroed.
 */
#ifndef VGPU_FUZZ_DRIVER_H
#define VGPU_FUZZ_DRIVER_H

#include "daemon/worker/opencl/vendor.h"

extern long driver_handles; /* that have not been released */
extern bool driver_refuses; /* the next command, which clears this */

void driver_start(void);

#endif
