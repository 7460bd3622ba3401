/* SPDX-License-Identifier: MIT */
/*
 * The process's doorbells, which are plain memory. While the worker rests they are
 * protected, and userfaultfd tells of the first write. Where that is forbidden, SIGSEGV
 * tells. All of it needs the connection's lock.
 */
#ifndef ISOLATED_TRAP_H
#define ISOLATED_TRAP_H

#include "libvgpu/client/connection.h"

/* Also after a fork, which forgets them all. */
void trap_start(struct connection *conn);
/* mmap() of one more. */
void *trap_map(void *address, size_t bytes, int flags);
void trap_unmapped(uintptr_t address, size_t bytes);
/* Answers the worker's rest, if all of them can be trapped. */
void trap_arm(void);
/* Ends a rest that relies on SIGSEGV. */
void trap_disarm(void);

#endif
