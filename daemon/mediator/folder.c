// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/mediator/folder.h"
#include "libvgpu/base/file.h"

/* A walk of the cache also fails if anybody mounts something meanwhile. */
#define FOLDER_TRIES 32

/* It asks no file system for fresh attributes. */
static bool folder_is_same(const char *ours, int at, const char *theirs)
{
	int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx a, b;

	return !statx(AT_FDCWD, ours, flags, STATX_INO, &a) &&
	       !statx(at, theirs, flags, STATX_INO, &b) &&
	       a.stx_dev_major == b.stx_dev_major &&
	       a.stx_dev_minor == b.stx_dev_minor && a.stx_ino == b.stx_ino;
}

/*
 * No link of the process's own leads out of its root. In a user namespace it chooses
 * its own mounts, so we wait for none. Our sockets keep the way to our folder cached.
 */
static int folder_open_as(const char *dir, pid_t pid)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT |
					   RESOLVE_NO_MAGICLINKS };
	char path[PATH_MAX];
	int root, fd, tries = FOLDER_TRIES;

	file_path(path, "/proc/%d/root", pid);
	root = open(path, O_PATH | O_CLOEXEC);
	if (root < 0)
		return -1;
	/* In this order, since no process can go back to our namespace. */
	file_path(path, "/proc/%d/ns/user", pid);
	if (!folder_is_same("/proc/self/ns/user", AT_FDCWD, path))
		how.resolve |= RESOLVE_CACHED;
	do
		fd = (int)syscall(SYS_openat2, root, dir, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && --tries);
	close(root);
	return fd;
}

bool folder_is_seen_by(const char *dir, pid_t pid)
{
	int fd = folder_open_as(dir, pid);
	bool is_same;

	if (fd < 0)
		return false;
	is_same = folder_is_same(dir, fd, "");
	close(fd);
	return is_same;
}
