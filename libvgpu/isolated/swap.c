// SPDX-License-Identifier: MIT
/*
 * The range is whole pages, so it may have a part of the heap too. While it is held,
 * this thread must use nothing but its stack, and run no signal's handler.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <semaphore.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libvgpu/base/descriptor.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/isolated/hold.h"
#include "libvgpu/isolated/swap.h"

/* So much is held at once, and exists twice. */
#define SWAP_STEP (2 * MIB)

static bool swap_overlaps(const struct view *view, const void *start,
			  size_t bytes)
{
	return (uintptr_t)start < (uintptr_t)view->address + view->bytes &&
	       (uintptr_t)view->address < (uintptr_t)start + bytes;
}

static bool swap_would_hold_us(const struct view *view)
{
	pthread_attr_t thread;
	size_t bytes;
	void *stack;

	if (pthread_getattr_np(pthread_self(), &thread))
		return true;
	pthread_attr_getstack(&thread, &stack, &bytes);
	pthread_attr_destroy(&thread);
	return swap_overlaps(view, stack, bytes) ||
	       swap_overlaps(view, (void *)pthread_self(), 1) ||
	       swap_overlaps(view, &errno, 1);
}

/* Only a privileged one holds up system calls too. With the other they get EFAULT. */
static int swap_watch(void *address, size_t bytes, uint64_t mode,
		      uint64_t features)
{
	struct uffdio_register watch = { { (uintptr_t)address, bytes }, mode };
	struct uffdio_api api = { UFFD_API, features };
	long fd = syscall(SYS_userfaultfd, O_CLOEXEC);

	if (fd < 0)
		fd = syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	fd = vgpu_descriptor_lift((int)fd);
	if (fd < 0 || (!ioctl((int)fd, UFFDIO_API, &api) &&
		       !ioctl((int)fd, UFFDIO_REGISTER, &watch)))
		return (int)fd;
	close((int)fd);
	return -1;
}

static sigset_t swap_block_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	return before;
}

static bool swap_map(char *address, size_t bytes, int fd, off_t offset)
{
	return mmap(address, bytes, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_FIXED, fd, offset) != MAP_FAILED &&
	       !madvise(address, bytes, MADV_DONTFORK);
}

static struct view swap_part(const struct view *view, size_t at)
{
	return (struct view){ view->address + at,
			      MIN(view->bytes - at, SWAP_STEP), view->data + at,
			      view->prot };
}

/*
 * The pages of a buffer have other parts of the heap too. If the program was built with
 * AddressSanitizer, its memcpy() would end it for touching those.
 */
__attribute__((no_sanitize("address"))) static void
swap_copy_pages(void *to, const void *from, size_t bytes)
{
	volatile uint64_t __attribute__((vector_size(16))) *target = to;
	const typeof(*target) *source = from;

	for (size_t i = 0; i < bytes / sizeof(*target); i++)
		target[i] = source[i];
}

static bool swap_replace(const struct view *part, int fd, off_t offset)
{
	swap_copy_pages((char *)part->data, part->address, part->bytes);
	return swap_map(part->address, part->bytes, fd, offset);
}

/* A page that was never touched could not be protected. */
static bool swap_replace_watched(const struct view *part, int watch, int fd,
				 off_t offset)
{
	struct uffdio_writeprotect hold = { { (uintptr_t)part->address,
					      part->bytes },
					    UFFDIO_WRITEPROTECT_MODE_WP };

	if (madvise(part->address, part->bytes, MADV_POPULATE_READ) ||
	    ioctl(watch, UFFDIO_WRITEPROTECT, &hold) ||
	    !swap_replace(part, fd, offset))
		return false;
	ioctl(watch, UFFDIO_WAKE, &hold.range);
	return true;
}

static bool swap_replace_held(const struct view *part, int fd, off_t offset)
{
	bool is_done = hold_begin(part) && swap_replace(part, fd, offset);

	hold_end(part, is_done);
	return is_done;
}

const char *swap_in(const struct view *wanted, int fd, off_t offset,
		    bool is_fresh)
{
	const struct view view = { wanted->address, wanted->bytes, wanted->data,
				   PROT_READ | PROT_WRITE };
	bool is_done = true;
	const char *why;
	sigset_t signals;
	int watch;

	if (!is_fresh && swap_would_hold_us(&view))
		return "a thread's stack";
	watch = swap_watch(view.address, view.bytes, UFFDIO_REGISTER_MODE_WP,
			   0);
	why = watch < 0 && !is_fresh ? hold_prepare(&view) : NULL;
	if (why)
		return why;
	signals = swap_block_signals();
	for (size_t at = 0; is_done && at < view.bytes; at += SWAP_STEP) {
		const struct view part = swap_part(&view, at);
		off_t from = offset + (off_t)at;

		if (watch >= 0)
			is_done = swap_replace_watched(&part, watch, fd, from);
		else if (is_fresh)
			is_done = swap_replace(&part, fd, from);
		else
			is_done = swap_replace_held(&part, fd, from);
	}
	if (watch >= 0)
		close(watch);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	/* Linux does not join the steps of a mapping of vgpu.ko. */
	return is_done && swap_map(view.address, view.bytes, fd, offset) ?
		       NULL :
		       "more than Linux lets it map";
}

struct reader {
	int watch;
	sem_t has_started;
};

/* mremap() keeps a range's watch only if it can tell of that, and waits to be heard. */
static void *swap_hear_move(void *data)
{
	struct reader *reader = data;
	struct uffd_msg news;

	sem_post(&reader->has_started);
	while (read(reader->watch, &news, sizeof(news)) == sizeof(news) &&
	       news.event != UFFD_EVENT_REMAP)
		;
	return NULL;
}

/* Returns how much it could. */
static size_t swap_fill(const struct view *view, int watch)
{
	size_t at = 0;

	while (at < view->bytes) {
		struct uffdio_copy copy = { (uintptr_t)view->address + at,
					    (uintptr_t)view->data + at,
					    MIN(view->bytes - at, SWAP_STEP) };

		if (ioctl(watch, UFFDIO_COPY, &copy) && errno != EAGAIN)
			break;
		at += MAX(copy.copy, 0);
	}
	return at;
}

static bool swap_move(char *from, const struct view *to)
{
	return mremap(from, to->bytes, to->bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
		      to->address) != MAP_FAILED;
}

/*
 * userfaultfd cannot protect a window of vgpu.ko, so @empty takes its place, and is
 * then filled. This and the next return how much of @empty has moved.
 */
static size_t swap_out_watched(const struct view *view, char *empty, int watch)
{
	struct reader reader = { watch };
	bool has_reader, has_moved;
	size_t filled = view->bytes;
	pthread_t thread;

	sem_init(&reader.has_started, 0, 0);
	has_reader = !pthread_create(&thread, NULL, swap_hear_move, &reader);
	while (has_reader && sem_wait(&reader.has_started))
		;
	has_moved = has_reader && swap_move(empty, view);
	if (has_moved)
		filled = swap_fill(view, watch);
	else if (has_reader)
		pthread_cancel(thread);
	close(watch);
	swap_copy_pages(view->address + filled, view->data + filled,
			view->bytes - filled);
	if (has_reader)
		pthread_join(thread, NULL);
	return has_moved ? view->bytes : 0;
}

static size_t swap_out_held(const struct view *view, char *empty)
{
	for (size_t at = 0; at < view->bytes; at += SWAP_STEP) {
		const struct view part = swap_part(view, at);
		bool is_done = hold_begin(&part);

		if (is_done)
			memcpy(empty + at, part.data, part.bytes);
		is_done = is_done &&
			  !mprotect(empty + at, part.bytes, part.prot) &&
			  swap_move(empty + at, &part);
		hold_end(&part, is_done);
		if (!is_done)
			return at;
	}
	return view->bytes;
}

bool swap_out(const struct view *old)
{
	const struct view view = *old;
	size_t moved = 0;
	sigset_t signals;
	char *empty;
	int watch;

	if (swap_would_hold_us(&view))
		return false;
	empty = mmap(NULL, view.bytes, view.prot, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	if (empty == MAP_FAILED)
		return false;
	watch = swap_watch(empty, view.bytes, UFFDIO_REGISTER_MODE_MISSING,
			   UFFD_FEATURE_EVENT_REMAP);
	signals = swap_block_signals();
	if (watch >= 0)
		moved = swap_out_watched(&view, empty, watch);
	else if (!hold_prepare(&view) &&
		 !mprotect(empty, view.bytes, PROT_READ | PROT_WRITE))
		moved = swap_out_held(&view, empty);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	if (moved < view.bytes)
		munmap(empty + moved, view.bytes - moved);
	return moved == view.bytes;
}
