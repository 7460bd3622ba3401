/* SPDX-License-Identifier: MIT */
/* Pieces of windows, which the worker sees too. Everything needs the lock. */
#ifndef ICD_HEAP_H
#define ICD_HEAP_H

#include "libvgpu/util/list.h"

struct link;

struct heap {
	struct link *link;
	struct list windows;
	uint64_t bytes, used, limit;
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
};

void heap_init(struct heap *heap, struct link *link, uint64_t limit);
/* For a link that is lost. */
void heap_uninit(struct heap *heap);
/* Makes a small window, which stays. */
void heap_reserve(struct heap *heap);
/* NULL past the heap's limit, or if the aperture is full. Never waits. */
struct extent *heap_alloc(struct heap *heap, uint64_t bytes);
void heap_free(struct extent *extent);
/* Whether all of a range of the program's memory is in one window, and where. */
bool heap_locate(const struct heap *heap, const void *data, uint64_t bytes,
		 struct place *place);

#endif
