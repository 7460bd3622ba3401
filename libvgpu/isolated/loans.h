/* SPDX-License-Identifier: MIT */
/*
 * The parts of windows that this process has lent to its worker. One goes back to
 * the heap once the worker has done with it, and the program no longer has it in
 * place of memory of its own. All but loans_note_fresh() need the connection's lock.
 */
#ifndef ISOLATED_LOANS_H
#define ISOLATED_LOANS_H

#include "libvgpu/client/connection.h"
#include "libvgpu/client/heap.h"
#include "libvgpu/isolated/events.h"
#include "libvgpu/wire/nvidia.h"

void loans_start(struct connection *conn);

/* Zeroed memory. False if there is no room. */
bool loans_new(uint64_t bytes, struct place *place);
/* One that takes the place of @range, and has its contents. Says why if it cannot. */
bool loans_pin(struct vgpu_nv_range range, struct place *place);
void loans_unused(uint32_t window, uint64_t offset);
/* Whether one has taken the place of private memory, and is to turn back. */
bool loans_have_private(void);
void loans_unmapped(uintptr_t address, size_t bytes);

/* mmap() of a part of a window. */
void *loans_map(void *address, size_t bytes, int prot, int flags,
		struct vgpu_nv_place place);
/* mmap() of all of the window that stands for @file. */
void *loans_map_events(void *address, int prot, int flags,
		       const struct event_file *file);

/*
 * This thread has just made that shared anonymous mapping, as NVIDIA's libraries do
 * for memory that they pin. Until a fork, no other process can have it.
 */
void loans_note_fresh(void *address, size_t bytes);

/* Around a fork, whose child forgets them all. */
void loans_will_fork(void);
void loans_forked(bool is_child);

#endif
