/* SPDX-License-Identifier: MIT */
/* A space profile: the vGPU's slices as a green context, under vgpud's MPS. */
#ifndef CUDA_PARTITION_H
#define CUDA_PARTITION_H

#include "libvgpu/cuda/direct/driver.h"

/* Before the driver starts. Sets @mps_folder if the vGPU has slices. */
int partition_plan(const char **mps_folder);
/* After it has. */
int partition_start(void);
/* Before the primary context ends. The next launch starts it again. */
void partition_stop(void);
bool partition_is_on(void);

/* Makes a @call that launches on @stream, which it names at @named. */
int partition_launch(struct call *call, void *stream, void *named);
void partition_forget_stream(void *stream);

#endif
