/* SPDX-License-Identifier: MIT */
/*
 * Holds up the threads that write to a range, without userfaultfd. The range is made
 * read-only, and they wait in the handler of SIGSEGV. The caller serialises all this.
 */
#ifndef ISOLATED_HOLD_H
#define ISOLATED_HOLD_H

#include "libvgpu/isolated/maps.h"

/* Returns NULL if parts of @view can be held, and otherwise what it is. */
const char *hold_prepare(const struct view *view);
/* It needs hold_end() even if it fails. */
bool hold_begin(const struct view *part);
/* Unless something else has been mapped there, @part gets its protection back. */
void hold_end(const struct view *part, bool is_replaced);

#endif
