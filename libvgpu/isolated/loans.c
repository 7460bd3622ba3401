// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libvgpu/isolated/heir.h"
#include "libvgpu/isolated/loans.h"
#include "libvgpu/isolated/swap.h"
#include "libvgpu/isolated/watched.h"
#include "libvgpu/wire/region.h"

struct loan {
	struct list link;
	struct extent *extent;
	unsigned int uses; /* by the worker, of all of it or of a part */
	uintptr_t fresh_at; /* the fresh mapping that it stands for, or 0 */
	bool is_private; /* it stands for private memory */
};

static struct connection *loans_conn;
static struct heap heap;
static struct list loans = { &loans, &loans };
static _Atomic unsigned int forks;
static __thread struct {
	uintptr_t address;
	size_t bytes;
	unsigned int forks;
} fresh __attribute__((tls_model("initial-exec")));

void loans_start(struct connection *conn)
{
	loans_conn = conn;
	heap_start_alone(conn, &heap);
}

void loans_note_fresh(void *address, size_t bytes)
{
	fresh = (typeof(fresh)){ (uintptr_t)address,
				 ALIGN_UP(bytes, VGPU_NV_PAGE), forks };
}

/* All sizes are whole pages, and so every offset is one too. */
static struct loan *loans_add(uint64_t bytes)
{
	struct loan *loan = calloc(1, sizeof(*loan));

	if (loan && bytes && !(bytes % VGPU_NV_PAGE))
		loan->extent = heap_alloc(&heap, bytes);
	if (!loan || !loan->extent) {
		free(loan);
		return NULL;
	}
	loan->uses = 1;
	list_add_tail(&loan->link, &loans);
	return loan;
}

/* Calls @take with each of the program's views of @loan. False if any of that fails. */
static bool loans_visit(const struct loan *loan, const struct maps *maps,
			bool (*take)(const struct view *view))
{
	bool is_done = maps->count;
	struct view view;

	for (size_t i = 0; i < maps->count; i++)
		if (maps_find_view(maps, &maps->all[i],
				   loan->extent->place.data,
				   loan->extent->bytes, &view))
			is_done &= take(&view);
	return is_done;
}

/* An allocator counts on what private memory does, as after MADV_DONTNEED. */
static void loans_review(struct loan *loan)
{
	if (!loan->uses && loan->is_private) {
		struct maps maps = maps_read();

		loan->is_private = !loans_visit(loan, &maps, swap_out);
		free(maps.all);
	}
	if (loan->uses || loan->fresh_at || loan->is_private)
		return;
	list_del(&loan->link);
	heap_free(loan->extent);
	free(loan);
}

bool loans_new(uint64_t bytes, struct place *place)
{
	struct loan *loan = loans_add(bytes);

	if (!loan)
		return false;
	*place = loan->extent->place;
	if (!loan->extent->is_zero)
		memset(place->data, 0, bytes);
	return true;
}

static int loans_open_window(struct vgpu_window *window)
{
	struct vgpu_endpoint *end = &loans_conn->end;

	return end->ops->get_window(end, VGPU_IOC_WINDOW_QUERY, window);
}

void *loans_map(void *address, size_t bytes, int prot, int flags,
		struct vgpu_nv_place place)
{
	struct vgpu_window window = { .id = place.window };
	int fd = loans_open_window(&window);
	void *mapping = MAP_FAILED;

	errno = fd < 0 ? -fd : EINVAL;
	if (fd < 0)
		return MAP_FAILED;
	if (vgpu_range_fits(place.offset, bytes, window.bytes))
		mapping = mmap(address, bytes, prot,
			       MAP_SHARED | (flags &
					     (MAP_FIXED | MAP_FIXED_NOREPLACE)),
			       fd, (off_t)(window.offset + place.offset));
	if (mapping != MAP_FAILED)
		madvise(mapping, bytes, MADV_DONTFORK);
	close(fd);
	return mapping;
}

void *loans_map_events(void *address, int prot, int flags,
		       const struct event_file *file)
{
	struct loan *loan = calloc(1, sizeof(*loan));
	void *mapping = MAP_FAILED;
	const struct place *place;

	if (loan)
		loan->extent = heap_share(&heap, file->key, file->bytes);
	if (!loan || !loan->extent) {
		free(loan);
		return MAP_FAILED;
	}
	list_add_tail(&loan->link, &loans);
	place = &loan->extent->place;
	if (!loan->extent->is_zero ||
	    pread(file->fd, place->data, file->bytes, 0) > 0)
		mapping = loans_map(address, file->bytes, prot, flags,
				    (struct vgpu_nv_place){ place->window });
	if (mapping != MAP_FAILED) {
		loan->fresh_at = (uintptr_t)mapping;
		watched_add(loan->fresh_at);
	}
	loans_review(loan);
	return mapping;
}

/* For a range that is a window already. */
static bool loans_pin_again(struct vgpu_nv_range range, const struct maps *maps,
			    struct place *place)
{
	const struct mapping *mapping = maps_at(maps, range.address);
	struct loan *loan;
	struct view view;

	list_for_each(loan, &loans, link) {
		uint64_t into;

		*place = loan->extent->place;
		if (!mapping || !maps_find_view(maps, mapping, place->data,
						loan->extent->bytes, &view))
			continue;
		into = range.address - (uintptr_t)view.address;
		if (!vgpu_range_fits(into, range.bytes, view.bytes))
			continue;
		place->offset += view.data - place->data + into;
		loan->uses++;
		return true;
	}
	return false;
}

/* What @range is, if that forbids a copy of it; or NULL. */
static const char *loans_objection(struct vgpu_nv_range range,
				   const struct maps *maps, bool is_fresh)
{
	const struct mapping *mapping;

	for (uint64_t at = range.address; at - range.address < range.bytes;
	     at = mapping->end) {
		mapping = maps_at(maps, at);
		if (!mapping || mapping->prot != (PROT_READ | PROT_WRITE))
			return "memory that is not for reading and writing";
		if (is_fresh ? !mapping->is_shared_anonymous :
			       mapping->is_shared)
			return "memory that another process may share, or of which only some pages are pinned already";
	}
	return NULL;
}

static const char *loans_replace(struct vgpu_nv_range range, bool is_fresh,
				 struct place *place)
{
	struct loan *loan = loans_add(range.bytes);
	const char *why = "more than its vGPU has windows for";
	struct vgpu_window window = { 0 };
	int fd;

	if (!loan)
		return why;
	*place = loan->extent->place;
	window.id = place->window;
	fd = loans_open_window(&window);
	if (fd >= 0) {
		why = swap_in(&(struct view){ (char *)range.address,
					      range.bytes, place->data },
			      fd, (off_t)(window.offset + place->offset),
			      is_fresh);
		close(fd);
	}
	loan->is_private = !is_fresh;
	if (is_fresh) {
		loan->fresh_at = range.address;
		watched_add(range.address);
	}
	loan->uses = !why;
	loans_review(loan);
	return why;
}

bool loans_pin(struct vgpu_nv_range range, struct place *place)
{
	static const char *told;
	struct maps maps = maps_read();
	const struct mapping *first = maps_at(&maps, range.address);
	bool is_fresh = first && first->is_shared && fresh.forks == forks &&
			vgpu_range_fits(range.address - fresh.address,
					range.bytes, fresh.bytes);
	bool is_window = loans_pin_again(range, &maps, place);
	const char *why = loans_objection(range, &maps, is_fresh);

	free(maps.all);
	if (is_window)
		return true;
	why = why ?: loans_replace(range, is_fresh, place);
	if (why && why != told)
		connection_complain(
			loans_conn,
			"an isolated program cannot pin %s; have CUDA allocate the memory, as cudaHostAlloc does",
			why);
	told = why ?: told;
	return !why;
}

void loans_unused(uint32_t window, uint64_t offset)
{
	struct loan *loan;

	list_for_each(loan, &loans, link) {
		if (loan->extent->place.window != window || !loan->uses ||
		    offset - loan->extent->place.offset >= loan->extent->bytes)
			continue;
		loan->uses--;
		loans_review(loan);
		return;
	}
}

bool loans_have_private(void)
{
	struct loan *loan;

	list_for_each(loan, &loans, link)
		if (loan->is_private)
			return true;
	return false;
}

void loans_unmapped(uintptr_t address, size_t bytes)
{
	struct loan *loan, *ahead;

	list_for_each_safe(loan, ahead, &loans, link) {
		if (!loan->fresh_at ||
		    !vgpu_range_fits(loan->fresh_at - address,
				     loan->extent->bytes,
				     ALIGN_UP(bytes, VGPU_NV_PAGE)))
			continue;
		loan->fresh_at = 0;
		loans_review(loan);
	}
}

void loans_will_fork(void)
{
	struct maps maps = { 0 };
	bool is_done = true;
	struct loan *loan;

	forks++;
	list_for_each(loan, &loans, link) {
		if (!loan->is_private)
			continue;
		if (!maps.all)
			maps = maps_read();
		is_done &= loans_visit(loan, &maps, heir_add);
	}
	free(maps.all);
	if (!is_done)
		connection_complain(
			loans_conn,
			"a child gets no copy of the memory that this program has pinned, for want of room (unregister it before the fork)");
	heir_prepare();
}

void loans_forked(bool is_child)
{
	/* Another thread may have made a fresh mapping during the fork. */
	forks++;
	if (is_child) {
		heir_in_child();
		list_init(&loans);
	} else {
		heir_in_parent();
	}
}
