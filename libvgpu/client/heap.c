// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/mman.h>

#include "libvgpu/client/heap.h"
#include "libvgpu/client/connection.h"
#include "libvgpu/wire/region.h"

/* No less than any device's alignment of a buffer's start. */
#define HEAP_ALIGN 512
#define HEAP_WINDOW_MIN MIB
#define HEAP_WINDOW_STEP (32 * MIB)
#define HEAP_STAGING_MAX (64 * MIB)

struct window {
	struct list link;
	struct heap *heap;
	struct list extents, free;
	struct place start;
	uint64_t bytes, used;
	uint64_t reach; /* nothing from here on has been given out */
	bool is_shared; /* with other processes, so it is never used again */
	struct ticket detached;
};

static void heap_init(struct heap *heap, struct connection *conn,
		      uint64_t limit)
{
	*heap = (struct heap){ .conn = conn,
			       .limit = limit,
			       .step = HEAP_WINDOW_STEP };
	list_init(&heap->windows);
}

static void window_free(struct window *window)
{
	struct extent *extent, *ahead;

	/* The child of a fork has no mapping, and may have reused its place. */
	if (window->heap->conn->poke >= 0)
		munmap(window->start.data, window->bytes);
	list_for_each_safe(extent, ahead, &window->extents, link)
		free(extent);
	free(window);
}

void heap_uninit(struct heap *heap)
{
	struct window *window, *ahead;

	list_for_each_safe(window, ahead, &heap->windows, link)
		window_free(window);
	list_init(&heap->windows);
}

static void window_detached(struct connection *conn, struct ticket *ticket)
{
	struct window *window = container_of(ticket, struct window, detached);
	struct vgpu_window request = { .id = window->start.window };

	window_free(window);
	vgpu_endpoint_call(&conn->end, VGPU_IOC_WINDOW_FREE, &request);
}

/* Its pages go once the worker has let go of them. */
static void window_retire(struct window *window)
{
	struct connection *conn = window->heap->conn;
	struct vgpu_wire_detach_window detach = {
		.header.opcode = VGPU_WIRE_DETACH_WINDOW,
		.window = window->start.window,
	};

	list_del(&window->link);
	window->heap->bytes -= window->bytes;
	window->detached.answered = window_detached;
	detach.ticket = connection_add_ticket(conn, &window->detached);
	connection_send(conn, &detach.header);
}

/* Making a window is slow, so small ones stay, and so does @keep. */
static void heap_trim(struct heap *heap, const struct window *keep)
{
	struct window *window, *ahead;
	uint64_t idle = 0;

	if (heap->conn->lost)
		return;
	list_for_each_safe(window, ahead, &heap->windows, link) {
		if (window->used || window == keep)
			continue;
		idle += window->bytes;
		if (idle > (keep ? 2 * HEAP_WINDOW_STEP : HEAP_WINDOW_MIN))
			window_retire(window);
	}
}

static struct window *heap_ask_for_window(struct heap *heap, unsigned int cmd,
					  struct vgpu_window *request)
{
	struct vgpu_wire_attach_window attach = {
		.header.opcode = VGPU_WIRE_ATTACH_WINDOW
	};
	uint64_t bytes = request->bytes;
	struct window *window = calloc(1, sizeof(*window));
	struct extent *all = malloc(sizeof(*all));
	void *data;

	if (!window || !all || heap->conn->lost ||
	    vgpu_endpoint_map(&heap->conn->end, cmd, request, &data)) {
		free(window);
		free(all);
		return NULL;
	}
	window->heap = heap;
	window->start = (struct place){ data, request->id, 0 };
	window->bytes = bytes;
	list_init(&window->extents);
	list_init(&window->free);
	*all = (struct extent){ .window = window,
				.place = window->start,
				.bytes = bytes };
	list_add_tail(&all->link, &window->extents);
	list_add_tail(&all->free_link, &window->free);
	list_add_tail(&window->link, &heap->windows);
	heap->bytes += bytes;

	attach.window = request->id;
	connection_send(heap->conn, &attach.header);
	connection_announce(heap->conn);
	return window;
}

static struct window *heap_add_window(struct heap *heap, uint64_t bytes)
{
	return heap_ask_for_window(heap, VGPU_IOC_WINDOW_ALLOC,
				   &(struct vgpu_window){ .bytes = bytes });
}

void heap_start(struct connection *conn, struct heap *staging,
		struct heap *pinned, bool reserve)
{
	struct vgpu_info info = {};

	if (reserve && !conn->is_remote)
		vgpu_endpoint_call(&conn->end, VGPU_IOC_GET_INFO, &info);
	heap_init(staging, conn, HEAP_STAGING_MAX);
	/* Only staging knows when the program's data is ready to be sent. */
	heap_init(pinned, conn,
		  conn->is_remote ?
			  0 :
			  vgpu_aperture_bytes(info.memory_limit_bytes) / 4 * 3);
	/* Transfers then work however full others make the aperture. */
	if (reserve)
		heap_add_window(staging, HEAP_WINDOW_MIN);
}

void heap_start_alone(struct connection *conn, struct heap *heap)
{
	struct vgpu_info info = {};

	vgpu_endpoint_call(&conn->end, VGPU_IOC_GET_INFO, &info);
	heap_init(heap, conn, vgpu_aperture_bytes(info.memory_limit_bytes));
	conn->end.wants_huge_pages = true;
	/* Or a channel's windows would run out first, each of them half empty. */
	heap->step = MAX(heap->step, heap->limit / (VGPU_WINDOWS_MAX / 4));
}

static struct window *heap_grow(struct heap *heap, uint64_t bytes)
{
	uint64_t need = ALIGN_UP(bytes, HEAP_WINDOW_MIN);
	/* All of a window is filled at once, so room to spare takes time. */
	uint64_t ample = MIN(4 * bytes, HEAP_WINDOW_STEP);
	uint64_t want = MIN(MAX(heap->bytes, ample), heap->step);

	if (heap->bytes + need > heap->limit)
		heap_trim(heap, NULL);
	if (heap->bytes + need > heap->limit)
		return NULL;
	want = MIN(ALIGN_UP(want, HEAP_WINDOW_MIN), heap->limit - heap->bytes);
	/* The vGPU may have less room than the heap's limit. */
	return (want > need ? heap_add_window(heap, want) : NULL) ?:
		       heap_add_window(heap, need);
}

static struct extent *extent_take(struct extent *gap, uint64_t bytes)
{
	struct extent *taken = gap;

	if (gap->bytes > bytes) {
		taken = malloc(sizeof(*taken));
		if (!taken)
			return NULL;
		*taken = (struct extent){ .window = gap->window,
					  .place = gap->place,
					  .bytes = bytes };
		list_add_tail(&taken->link, &gap->link);
		list_init(&taken->free_link);
		gap->place.data += bytes;
		gap->place.offset += bytes;
		gap->bytes -= bytes;
	}
	list_del(&taken->free_link);
	taken->is_zero = taken->place.offset >= taken->window->reach;
	taken->window->reach =
		MAX(taken->window->reach, taken->place.offset + bytes);
	taken->window->used += bytes;
	taken->window->heap->used += bytes;
	return taken;
}

static struct extent *window_alloc(struct window *window, uint64_t bytes)
{
	struct extent *gap;

	/* A small extent would keep a large window from going. */
	if (!window ||
	    (window->bytes > window->heap->step && bytes < window->bytes / 8))
		return NULL;
	list_for_each(gap, &window->free, free_link)
		if (gap->bytes >= bytes)
			return extent_take(gap, bytes);
	return NULL;
}

struct extent *heap_alloc(struct heap *heap, uint64_t bytes)
{
	struct window *window;

	if (bytes > heap->limit)
		return NULL;
	bytes = ALIGN_UP(bytes, HEAP_ALIGN);
	list_for_each(window, &heap->windows, link) {
		struct extent *extent = window_alloc(window, bytes);

		if (extent)
			return extent;
	}
	return window_alloc(heap_grow(heap, bytes), bytes);
}

struct extent *heap_share(struct heap *heap, uint64_t key, uint64_t bytes)
{
	struct vgpu_shared_window request = { { .bytes = bytes }, key };
	struct window *window = heap_ask_for_window(heap, VGPU_IOC_WINDOW_SHARE,
						    &request.window);

	if (!window)
		return NULL;
	window->is_shared = true;
	if (request.window.flags & VGPU_WINDOW_IS_JOINED)
		window->reach = bytes;
	return extent_take(
		list_entry(window->extents.next, struct extent, link), bytes);
}

/* Joins the extent at @node to @gap if it is free. */
static void extent_absorb(struct extent *gap, struct list *node)
{
	struct extent *other = list_entry(node, struct extent, link);

	if (node == &gap->window->extents || list_empty(&other->free_link))
		return;
	if (other->place.offset < gap->place.offset)
		gap->place = other->place;
	gap->bytes += other->bytes;
	list_del(&other->link);
	list_del(&other->free_link);
	free(other);
}

void heap_free(struct extent *extent)
{
	struct window *window;

	if (!extent)
		return;
	window = extent->window;
	window->used -= extent->bytes;
	window->heap->used -= extent->bytes;
	extent_absorb(extent, extent->link.prev);
	extent_absorb(extent, extent->link.next);
	list_add_tail(&extent->free_link, window->free.next);
	if (window->is_shared && !window->heap->conn->lost)
		window_retire(window);
	else if (!window->used)
		heap_trim(window->heap, window);
}

bool heap_locate(const struct heap *heap, const void *data, uint64_t bytes,
		 struct place *place)
{
	struct window *window;

	list_for_each(window, &heap->windows, link) {
		uint64_t offset =
			(uintptr_t)data - (uintptr_t)window->start.data;

		if (vgpu_range_fits(offset, bytes, window->bytes)) {
			*place = (struct place){ (char *)data,
						 window->start.window, offset };
			return true;
		}
	}
	return false;
}
