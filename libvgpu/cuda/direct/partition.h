/* SPDX-License-Identifier: MIT */
/*
 * Which of the card's slices a kernel runs on: those of a space profile, under MPS,
 * with any that are lent to it; and of those, or of all, its stream's part.
 */
#ifndef CUDA_PARTITION_H
#define CUDA_PARTITION_H

#include "libvgpu/cuda/direct/driver.h"
#include "libvgpu/cuda/lane.h"
#include "libvgpu/gate/plan.h"

/* Before the driver starts. Sets @mps_folder if it must join a server. */
int partition_plan(const char **mps_folder);
int partition_start(void);
/* The vGPU has a space profile. */
bool partition_is_on(void);

/* Before the gate, for work that is free. It may wait, and then let @work borrow. */
void partition_await_loan(struct work *work);
/*
 * Makes @call, which names @work's stream at @named. Unless @is_free, the work may count on
 * all the SMs that the program was told of.
 */
int partition_launch(struct call *call, const struct work *work, void *named,
		     bool is_free);
void partition_forget_stream(void *stream);
/* Before the primary context ends. */
void partition_stop(void);

/* All that the vGPU has for good. Needs green_lock. */
int partition_own(uint64_t *slices);
/* Those of @slices that @span counts out. */
uint64_t partition_part(uint64_t slices, struct vgpu_span span);

#endif
