// SPDX-License-Identifier: MIT
#include <sys/mman.h>

#include "libvgpu/base/util.h"
#include "libvgpu/transport/huge.h"

#define HUGE_PAGE (2 * MIB)
/* MADV_COLLAPSE. Unlike MADV_HUGEPAGE, it works with the host's default settings. */
#define HUGE_COLLAPSE 25

void vgpu_huge_fill(int fd, const struct vgpu_window *window)
{
	size_t bytes = window->bytes / HUGE_PAGE * HUGE_PAGE;
	char *room, *start;

	if (!bytes)
		return;
	room = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return;
	start = mmap(room + -(uintptr_t)room % HUGE_PAGE, bytes,
		     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		     (off_t)window->offset);
	if (start != MAP_FAILED) {
		/* Linux collapses no range that is all a hole. */
		for (size_t at = 0; at < bytes; at += HUGE_PAGE)
			madvise(start + at, 1, MADV_POPULATE_READ);
		madvise(start, bytes, HUGE_COLLAPSE);
	}
	munmap(room, bytes + HUGE_PAGE);
}
