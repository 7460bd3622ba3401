// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libvgpu/base/descriptor.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/isolated/segv.h"
#include "libvgpu/isolated/threads.h"
#include "libvgpu/isolated/trap.h"
#include "libvgpu/wire/nvidia.h"

#define TRAP_DOORBELLS_MAX 64

static struct {
	struct connection *conn;
	int fd;
	bool uses_segv;
	bool may_be_shut;
	bool is_unfit; /* some doorbell cannot be trapped */
	_Atomic uintptr_t pages[TRAP_DOORBELLS_MAX]; /* or 0 */
} trap = { .fd = -1 };

void trap_start(struct connection *conn)
{
	if (trap.fd >= 0)
		close(trap.fd);
	trap = (typeof(trap)){ .conn = conn, .fd = -1 };
}

static void trap_wake_worker(void)
{
	const struct vgpu_nv_wake wake = { .header.opcode = VGPU_NV_WAKE };

	connection_send(trap.conn, &wake.header);
	connection_announce(trap.conn);
}

/* Quicker than a missing page, whose filling would take a second fault. */
static bool trap_protect(uintptr_t page, uint64_t mode)
{
	struct uffdio_writeprotect change = { { page, VGPU_NV_PAGE }, mode };

	return !ioctl(trap.fd, UFFDIO_WRITEPROTECT, &change);
}

/* Under the lock, so that the page is not shut again before the worker hears. */
static void *trap_run(void *unused)
{
	struct uffd_msg fault;

	while (read(trap.fd, &fault, sizeof(fault)) == sizeof(fault)) {
		struct uffdio_range page = { fault.arg.pagefault.address,
					     VGPU_NV_PAGE };

		pthread_mutex_lock(&trap.conn->lock);
		trap_wake_worker();
		if (!trap_protect(page.start, 0))
			ioctl(trap.fd, UFFDIO_WAKE, &page);
		pthread_mutex_unlock(&trap.conn->lock);
	}
	return NULL;
}

static _Atomic uintptr_t *trap_find(uintptr_t page)
{
	for (size_t i = 0; i < TRAP_DOORBELLS_MAX; i++)
		if (trap.pages[i] == page)
			return &trap.pages[i];
	return NULL;
}

/* The thread is at a library's store to its doorbell, so it has none of our locks. */
static bool trap_take(const siginfo_t *fault)
{
	uintptr_t page = (uintptr_t)fault->si_addr & -(uintptr_t)VGPU_NV_PAGE;
	bool is_taken;
	int cancels;

	if (!page || !trap_find(page))
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
	pthread_mutex_lock(&trap.conn->lock);
	trap_wake_worker();
	is_taken = trap_find(page) && !mprotect((void *)page, VGPU_NV_PAGE,
						PROT_READ | PROT_WRITE);
	pthread_mutex_unlock(&trap.conn->lock);
	pthread_setcancelstate(cancels, NULL);
	return is_taken;
}

static bool trap_open(void)
{
	struct uffdio_api api = { .api = UFFD_API };

	trap.fd = vgpu_descriptor_lift(
		(int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
	trap.uses_segv = trap.fd < 0 || ioctl(trap.fd, UFFDIO_API, &api) ||
			 !(api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP);
	return trap.uses_segv || vgpu_thread_start(trap_run, NULL);
}

static bool trap_watch(void *page)
{
	struct uffdio_register watch = { { (uintptr_t)page, VGPU_NV_PAGE },
					 UFFDIO_REGISTER_MODE_WP };

	/* Only a page that is there can be protected. */
	*(volatile char *)page = 0;
	if (trap.fd < 0 && !trap.uses_segv && !trap_open())
		return false;
	return trap.uses_segv || !ioctl(trap.fd, UFFDIO_REGISTER, &watch);
}

void *trap_map(void *address, size_t bytes, int flags)
{
	_Atomic uintptr_t *slot = trap_find(0);
	void *mapping =
		mmap(address, bytes, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS |
			     (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)),
		     -1, 0);

	if (mapping == MAP_FAILED)
		return MAP_FAILED;
	trap.is_unfit = trap.is_unfit || !slot || !trap_watch(mapping);
	if (!trap.is_unfit)
		*slot = (uintptr_t)mapping;
	/* If the worker rests, the new one is open. */
	trap_wake_worker();
	return mapping;
}

void trap_unmapped(uintptr_t address, size_t bytes)
{
	for (size_t i = 0; i < TRAP_DOORBELLS_MAX; i++)
		if (trap.pages[i] - address < bytes)
			trap.pages[i] = 0;
}

static bool trap_shut(void *page)
{
	return trap.uses_segv ? !mprotect(page, VGPU_NV_PAGE, PROT_READ) :
				trap_protect((uintptr_t)page,
					     UFFDIO_WRITEPROTECT_MODE_WP);
}

void trap_disarm(void)
{
	/* A needless wake would bring another rest, and the look before it. */
	if (!trap.uses_segv || !trap.may_be_shut)
		return;
	trap.may_be_shut = false;
	trap_wake_worker();
	for (size_t i = 0; i < TRAP_DOORBELLS_MAX; i++)
		if (trap.pages[i])
			mprotect((void *)trap.pages[i], VGPU_NV_PAGE,
				 PROT_READ | PROT_WRITE);
}

/* A debugger would stop at each of our faults. */
static bool trap_catch_segv(void)
{
	return !threads_are_traced() && !threads_block(SIGSEGV) &&
	       segv_catch(trap_take);
}

void trap_arm(void)
{
	const struct vgpu_nv_armed armed = { .header.opcode = VGPU_NV_ARMED };

	if (trap.is_unfit || (trap.uses_segv && !trap_catch_segv()))
		return;
	trap.may_be_shut = true;
	for (size_t i = 0; i < TRAP_DOORBELLS_MAX; i++)
		if (trap.pages[i] && !trap_shut((void *)trap.pages[i]))
			return;
	connection_send(trap.conn, &armed.header);
	connection_announce(trap.conn);
}
