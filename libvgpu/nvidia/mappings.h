/* SPDX-License-Identifier: MIT */
/*
 * The video memory that UVM has mapped for this process. A mapping keeps its
 * memory after the handle has been freed. Needs vidmem_lock.
 */
#ifndef NVIDIA_MAPPINGS_H
#define NVIDIA_MAPPINGS_H

#include "libvgpu/nvidia/tie.h"
#include "libvgpu/nvidia/uvm_abi.h"
#include "libvgpu/nvidia/vidmem.h"

/* Mappings lie in ranges of addresses, which do not overlap. */
void mappings_add_range(uint64_t base, uint64_t bytes);
void mappings_remove_range(uint64_t base);
/* Those of the range that has @address, or NULL. */
struct list *mappings_ties(uint64_t address);
/* Replaces what @card had at those addresses. @memory may be NULL. */
void mappings_set(uint64_t base, uint64_t bytes, const struct uvm_card *card,
		  struct vidmem *memory);
void mappings_forked(void);

#endif
