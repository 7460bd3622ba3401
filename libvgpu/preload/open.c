// SPDX-License-Identifier: MIT
/*
 * Under vgpus_only, Linux refuses NVIDIA's nodes to a process that has no pass.
 * Vulkan and the like do not go through our libcuda, so we ask when that happens.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#include "libvgpu/preload/self.h"

typedef int open_fn(const char *path, int flags, ...);
typedef int openat_fn(int folder, const char *path, int flags, ...);

static bool open_starts(const char *path, const char *prefix)
{
	return !strncmp(path, prefix, strlen(prefix));
}

/* Whether to try again. It leaves errno as it is. */
static bool open_asks_for_pass(int fd, const char *path)
{
	char ours[PATH_MAX];
	void (*ask)(void);
	void *library;

	if (fd >= 0 || errno != EPERM ||
	    !(open_starts(path, "/dev/nvidia") ||
	      open_starts(path, "/dev/dri/")))
		return false;
	library = self_sibling(ours, "libcuda.so.1") ? dlopen(ours, RTLD_LAZY) :
						       NULL;
	ask = library ? dlsym(library, "vgpu_nvidia_ask_for_pass") : NULL;
	if (ask)
		ask();
	errno = EPERM;
	return ask;
}

static bool open_has_mode(int flags)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/*
 * A signal handler may open a file, and must not be the first to call the loader.
 * But another library's constructor may run before ours.
 */
#define OPEN_DEFINE(name, type, parameters, ...)                           \
	static type *_Atomic next_##name;                                  \
                                                                           \
	__attribute__((constructor)) static void find_##name(void)         \
	{                                                                  \
		next_##name = dlsym(RTLD_NEXT, #name);                     \
	}                                                                  \
                                                                           \
	VGPU_EXPORT int name parameters                                    \
	{                                                                  \
		va_list args;                                              \
		mode_t mode;                                               \
		int fd;                                                    \
                                                                           \
		va_start(args, flags);                                     \
		mode = open_has_mode(flags) ? va_arg(args, int) : 0;       \
		va_end(args);                                              \
		if (!next_##name)                                          \
			find_##name();                                     \
		fd = atomic_load(&next_##name)(__VA_ARGS__, mode);         \
		if (open_asks_for_pass(fd, path))                          \
			fd = atomic_load(&next_##name)(__VA_ARGS__, mode); \
		return fd;                                                 \
	}

OPEN_DEFINE(open, open_fn, (const char *path, int flags, ...), path, flags)
OPEN_DEFINE(open64, open_fn, (const char *path, int flags, ...), path, flags)
OPEN_DEFINE(openat, openat_fn, (int folder, const char *path, int flags, ...),
	    folder, path, flags)
OPEN_DEFINE(openat64, openat_fn, (int folder, const char *path, int flags, ...),
	    folder, path, flags)
