// SPDX-License-Identifier: MIT
/*
 * The calls of libc by which NVIDIA's libraries reach the driver's nodes, and those by
 * which a program could keep SIGSEGV from us. The linker exports each under libc's names.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "libvgpu/isolated/files.h"
#include "libvgpu/isolated/loans.h"
#include "libvgpu/isolated/segv.h"
#include "libvgpu/isolated/session.h"
#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/uvm_abi.h"

#define ENTRY(type, name, ...)                      \
	VGPU_EXPORT type entry_##name(__VA_ARGS__); \
	type entry_##name(__VA_ARGS__)

/* -1 for a path that is none of the nodes. */
static long entry_node(const char *path)
{
	const char *minor;
	char *end;
	long number;

	if (!path || strncmp(path, RM_CARD_NODE, strlen(RM_CARD_NODE)) != 0)
		return -1;
	if (!strcmp(path, RM_NODE))
		return VGPU_NV_NODE_CONTROL;
	if (!strcmp(path, UVM_NODE))
		return VGPU_NV_NODE_UVM;
	minor = path + strlen(RM_CARD_NODE);
	number = strtol(minor, &end, 10);
	return end > minor && !*end && number < VGPU_NV_NODE_CONTROL ? number :
								       -1;
}

ENTRY(int, open, const char *path, int flags, mode_t mode)
{
	long node = entry_node(path);

	return node < 0 ? open(path, flags, mode) : session_open(node);
}

ENTRY(int, openat, int folder, const char *path, int flags, mode_t mode)
{
	long node = entry_node(path);

	return node < 0 ? openat(folder, path, flags, mode) :
			  session_open(node);
}

ENTRY(int, close, int fd)
{
	return files_kind(fd) ? session_close(fd) : close(fd);
}

ENTRY(int, ioctl, int fd, unsigned long request, void *arg)
{
	/* Those of a file itself, such as FIOCLEX */
	if (!files_kind(fd) || _IOC_TYPE(request) == 'T')
		return ioctl(fd, request, arg);
	return session_ioctl(fd, request, arg);
}

ENTRY(void *, mmap, void *address, size_t bytes, int prot, int flags, int fd,
      off_t offset)
{
	const int shared = MAP_SHARED | MAP_ANONYMOUS;
	void *mapping = MAP_FAILED;

	/* It ends whatever was there, as munmap() does. */
	if (flags & MAP_FIXED)
		session_unmapping(address, bytes);
	if (!(flags & MAP_ANONYMOUS) && files_kind(fd))
		return session_mmap(address, bytes, prot, flags, fd, offset);
	if ((flags & shared) == MAP_SHARED && !offset)
		mapping = session_mmap_events(address, bytes, prot, flags, fd);
	if (mapping == MAP_FAILED)
		mapping = mmap(address, bytes, prot, flags, fd, offset);
	if (mapping != MAP_FAILED && (flags & shared) == shared)
		loans_note_fresh(mapping, bytes);
	return mapping;
}

ENTRY(int, munmap, void *address, size_t bytes)
{
	session_unmapping(address, bytes);
	return munmap(address, bytes);
}

/* As with the driver's own nodes, to poll an event is to take it. */
ENTRY(int, poll, struct pollfd *fds, nfds_t count, int timeout)
{
	int ready = poll(fds, count, timeout);

	for (nfds_t i = 0; ready > 0 && i < count; i++) {
		if (!(fds[i].revents & POLLIN) || !files_kind(fds[i].fd))
			continue;
		files_take_events(fds[i].fd);
		fds[i].revents |= (short)(fds[i].events & POLLPRI);
	}
	return ready;
}

ENTRY(int, sigaction, int number, const struct sigaction *action,
      struct sigaction *old)
{
	return segv_sigaction(number, action, old);
}

ENTRY(sighandler_t, signal, int number, sighandler_t handler)
{
	return number == SIGSEGV ? segv_signal(handler, SA_RESTART) :
				   signal(number, handler);
}

/* What signal() becomes in a program that is built as strict C */
ENTRY(sighandler_t, sysv_signal, int number, sighandler_t handler)
{
	return number == SIGSEGV ?
		       segv_signal(handler, (int)(SA_RESETHAND | SA_NODEFER)) :
		       sysv_signal(number, handler);
}

ENTRY(int, sigprocmask, int how, const sigset_t *set, sigset_t *old)
{
	return segv_sigprocmask(how, set, old);
}

ENTRY(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old)
{
	return segv_sigprocmask(how, set, old) ? errno : 0;
}

ENTRY(int, pthread_attr_setsigmask_np, pthread_attr_t *attributes,
      const sigset_t *set)
{
	sigset_t wanted;

	if (set) {
		wanted = *set;
		sigdelset(&wanted, SIGSEGV);
	}
	return pthread_attr_setsigmask_np(attributes, set ? &wanted : NULL);
}

/* libc's threads for timers block every signal. None runs before its timer is set. */
ENTRY(int, timer_create, clockid_t clock, struct sigevent *event,
      timer_t *timer)
{
	int result = timer_create(clock, event, timer);

	if (!result && event && event->sigev_notify == SIGEV_THREAD)
		session_doubt_segv();
	return result;
}
