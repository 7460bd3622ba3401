/* SPDX-License-Identifier: MIT */
/* Pieces of windows, which the worker sees too. Everything needs the lock. */
#ifndef VGPU_HEAP_H
#define VGPU_HEAP_H

#include "libvgpu/base/list.h"

struct connection;

struct heap {
	struct connection *conn;
	struct list windows;
	uint64_t bytes, used, limit;
	uint64_t step; /* windows grow up to this; larger ones hold one extent */
};

/* A place in a window, by both sides' names for it. */
struct place {
	char *data;
	uint32_t window;
	uint64_t offset;
};

struct extent {
	struct list link; /* in its window, by address */
	struct list free_link;
	struct window *window;
	struct place place;
	uint64_t bytes;
	bool is_zero; /* when it is given out, as it has never been before */
};

/*
 * A connection's two heaps: one that pageable data passes through, and one for the
 * program's pinned memory. With @reserve, the first has a window from the start.
 */
void heap_start(struct connection *conn, struct heap *staging,
		struct heap *pinned, bool reserve);
/* For a connection that stages nothing, and so may pin all of its vGPU's aperture. */
void heap_start_alone(struct connection *conn, struct heap *heap);
/* Before its connection is closed. */
void heap_uninit(struct heap *heap);
/* NULL past the heap's limit, or if the aperture is full. Never waits. */
struct extent *heap_alloc(struct heap *heap, uint64_t bytes);
/* All of the window that has @key in each process of the vGPU. It is zero in the first. */
struct extent *heap_share(struct heap *heap, uint64_t key, uint64_t bytes);
void heap_free(struct extent *extent);
/* Whether all of a range of the program's memory is in one window, and where. */
bool heap_locate(const struct heap *heap, const void *data, uint64_t bytes,
		 struct place *place);

#endif
