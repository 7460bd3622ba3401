/* SPDX-License-Identifier: MIT */
/* Device memory, and the host memory that the program got from us. */
#ifndef FORWARD_MEMORY_H
#define FORWARD_MEMORY_H

#include "libvgpu/cuda/forward/session.h"

/* The device memory that holds all of a range, or NULL. */
struct item *memory_find(struct session *session, uint64_t address,
			 uint64_t bytes);
/* Whether it is another card's. It drops the lock meanwhile. */
bool memory_is_elsewhere(struct session *session, uint64_t address);
/* Makes a range known that belongs to @owner, unless it is known already. */
int memory_add_part(struct item *owner, uint64_t address, uint64_t bytes);
/* For item_free(). */
void memory_forget(struct item *item);

#endif
