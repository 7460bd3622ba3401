/* SPDX-License-Identifier: MIT */
/* A buffer full of data that differs from one process to the next. */
#ifndef VGPU_BENCH_BALLAST_H
#define VGPU_BENCH_BALLAST_H

#include "selftests/bench/device.h"

cl_mem ballast_make(struct device *device, size_t bytes);
/* Ends the program if a bit of it has changed. Releases it. */
void ballast_check(struct device *device, cl_mem ballast, size_t bytes);

#endif
