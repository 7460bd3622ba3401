/* SPDX-License-Identifier: MIT */
/*
 * Video memory lives as long as an open file of the driver's node holds it, and
 * such a file can outlive its process: in a forked child, or in whoever was sent
 * it. Only Linux knows when the last reference goes. It tells us through the
 * file's own locks (F_OFD_SETLK), which end with it and mean nothing to the driver.
 *
 * So each amount of memory has a slot: a range of offsets in the node. Every file
 * that holds the memory has a mark there, a shared lock whose length is the
 * amount. A process takes its slots from a block of its own, and has the claim on
 * that: a lock that ends with the process. Marks in a block without a claim are
 * memory that nobody pays for.
 *
 * The caller locks. Where the node takes no locks, no slot can be had.
 */
#ifndef NVIDIA_MARKS_H
#define NVIDIA_MARKS_H

#include "libvgpu/base/util.h"

#define MARKS_NONE 0 /* for a block or a slot */
#define MARKS_SLOTS (1U << 14) /* in a block */

/* Opens the file that will have the claims. The others do so if they must. */
bool marks_open(void);

/* Claims a vacant block among those of the vGPU that has @tag. */
uint64_t marks_claim_new(uint64_t tag);
void marks_unclaim(uint64_t block);
uint64_t marks_slot(uint64_t block, unsigned int index);

/* Makes @fd's mark @bytes long, or with 0 removes it. False if it cannot. */
bool marks_set(int fd, uint64_t slot, uint64_t bytes);
/* The same in one call less, where the mark is known to be of @old_bytes. */
bool marks_resize(int fd, uint64_t slot, uint64_t old_bytes, uint64_t bytes);
/* A mark of a fixed length, which stays until it is let go as often as it was held. */
void marks_hold(int fd, uint64_t slot, uint64_t bytes);
void marks_let_go(int fd, uint64_t slot);
/* The slots in which @fd itself has a mark. Returns how many, up to @most. */
size_t marks_list(int fd, uint64_t *slots, size_t most);
/* What the slot's marks say, rounded up; 0 once it has none. */
uint64_t marks_read(uint64_t slot);
/* The sum of a block's slots. */
uint64_t marks_read_block(uint64_t block);

/*
 * Claims each of @tag's blocks that has marks and no claim, and calls @found with
 * it. Blocks that we had claimed before are among them, but for @own, which is one
 * of @tag's or MARKS_NONE.
 */
void marks_claim_orphans(uint64_t tag, uint64_t own,
			 void (*found)(uint64_t block, void *data), void *data);

/* In the child of a fork, which must not keep its parent's claims. */
void marks_forked(void);

#endif
