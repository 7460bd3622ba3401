/* SPDX-License-Identifier: MIT */
/* Prints a vGPU's processes as nvidia-smi would, where that can see none. */
#ifndef CUDA_LISTING_H
#define CUDA_LISTING_H

#include "libvgpu/cuda/common/cards.h"

/* Whether this process reaches the driver only through a worker. */
bool listing_is_needed(const struct card *card);
/* Rows of the table, with lines of @width. False if there are none. */
bool listing_print_table(struct card *card, int width);
/* The answer to --query-compute-apps=@fields */
void listing_print_fields(struct card *card, const char *fields,
			  bool has_units);

#endif
