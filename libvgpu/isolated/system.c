// SPDX-License-Identifier: MIT
/*
 * The real calls behind those that this library stands in for. The linker sends all
 * of the library's own uses here, so none of them comes back in through entry.c.
 */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* A mode or an argument that was not passed is passed on all the same, and ignored. */
#define SYSTEM_FOUND(lookup, type, name, parameters, ...)   \
	type __wrap_##name parameters;                      \
	type __wrap_##name parameters                       \
	{                                                   \
		static typeof(__wrap_##name) *_Atomic next; \
                                                            \
		if (!next)                                  \
			next = lookup;                      \
		return atomic_load(&next)(__VA_ARGS__);     \
	}
#define SYSTEM_NEXT(type, name, ...) \
	SYSTEM_FOUND(dlsym(RTLD_NEXT, #name), type, name, __VA_ARGS__)

SYSTEM_NEXT(int, close, (int fd), fd)
SYSTEM_NEXT(int, ioctl, (int fd, unsigned long request, void *arg), fd, request,
	    arg)
SYSTEM_NEXT(int, open64, (const char *path, int flags, mode_t mode), path,
	    flags, mode)
SYSTEM_NEXT(int, openat64,
	    (int folder, const char *path, int flags, mode_t mode), folder,
	    path, flags, mode)
SYSTEM_NEXT(int, poll, (struct pollfd * fds, nfds_t count, int ms), fds, count,
	    ms)
SYSTEM_NEXT(int, sigaction,
	    (int number, const struct sigaction *action, struct sigaction *old),
	    number, action, old)
SYSTEM_NEXT(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old),
	    how, set, old)
SYSTEM_NEXT(sighandler_t, signal, (int number, sighandler_t handler), number,
	    handler)
SYSTEM_NEXT(sighandler_t, sysv_signal, (int number, sighandler_t handler),
	    number, handler)
SYSTEM_NEXT(int, pthread_attr_setsigmask_np,
	    (pthread_attr_t * attributes, const sigset_t *set), attributes, set)
/* Before glibc 2.36, dlsym() gives the first version, which has another timer_t. */
SYSTEM_FOUND(dlvsym(RTLD_NEXT, "timer_create", "GLIBC_2.34"), int, timer_create,
	     (clockid_t clock, struct sigevent *event, timer_t *timer), clock,
	     event, timer)

void *__wrap_mmap64(void *address, size_t bytes, int prot, int flags, int fd,
		    off_t offset);
int __wrap_munmap(void *address, size_t bytes);

/* An allocator makes these two before dlsym() can work. */
void *__wrap_mmap64(void *address, size_t bytes, int prot, int flags, int fd,
		    off_t offset)
{
	return (void *)syscall(SYS_mmap, address, bytes, prot, flags, fd,
			       offset);
}

int __wrap_munmap(void *address, size_t bytes)
{
	return (int)syscall(SYS_munmap, address, bytes);
}
