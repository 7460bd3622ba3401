// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/base/hash.h"
#include "libvgpu/isolated/events.h"
#include "libvgpu/wire/nvidia.h"

#define EVENTS_PREFIX "/dev/shm/cuda.shm."

bool events_find_file(int fd, struct event_file *file)
{
	char link[32], start[sizeof(EVENTS_PREFIX)] = "";
	struct stat status;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, start, sizeof(start) - 1) < 0 ||
	    strcmp(start, EVENTS_PREFIX) != 0 || fstat(fd, &status) ||
	    !status.st_size)
		return false;
	file->fd = fd;
	file->key =
		vgpu_hash_word(vgpu_hash_word(0, status.st_dev), status.st_ino) ?:
			1;
	file->bytes = ALIGN_UP((uint64_t)status.st_size, VGPU_NV_PAGE);
	return true;
}
