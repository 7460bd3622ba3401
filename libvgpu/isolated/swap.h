/* SPDX-License-Identifier: MIT */
/*
 * Exchanges a range of the program's memory for a window with the same contents, and
 * back, while its other threads run. userfaultfd holds up those that touch the range,
 * and where that cannot be had, hold.h does.
 */
#ifndef ISOLATED_SWAP_H
#define ISOLATED_SWAP_H

#include <sys/types.h>

#include "libvgpu/isolated/maps.h"

/*
 * Makes @view, whose data lies at @offset in @fd. If @is_fresh, no other thread
 * need be held up. Returns NULL, or why it failed, perhaps after a part.
 */
const char *swap_in(const struct view *view, int fd, off_t offset,
		    bool is_fresh);
/* Makes it private memory. False if it cannot, perhaps after a part. */
bool swap_out(const struct view *view);

#endif
