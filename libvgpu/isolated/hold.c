// SPDX-License-Identifier: MIT
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libvgpu/isolated/hold.h"
#include "libvgpu/isolated/segv.h"
#include "libvgpu/isolated/threads.h"

static _Atomic uint32_t changes; /* odd while a range is held */
static __thread uint32_t seen __attribute__((tls_model("initial-exec")));

/*
 * A hold may be over by the time that its fault is handled. So any fault is tried
 * again, and is the program's own if it recurs with no hold in between.
 */
static bool hold_take(const siginfo_t *fault)
{
	uint32_t now = changes;

	if (now % 2) {
		syscall(SYS_futex, &changes, FUTEX_WAIT_PRIVATE, now, NULL);
		return true;
	}
	if (seen == now)
		return false;
	seen = now;
	return true;
}

const char *hold_prepare(const struct view *view)
{
	if (threads_block(SIGSEGV) || !segv_catch(hold_take))
		return "its own memory while userfaultfd is forbidden and SIGSEGV is blocked or taken";
	/* Linux could not start the handler there. */
	return threads_have_stack_in(view->address, view->bytes) ?
		       "a thread's stack" :
		       NULL;
}

bool hold_begin(const struct view *part)
{
	changes++;
	return !mprotect(part->address, part->bytes, part->prot & ~PROT_WRITE);
}

void hold_end(const struct view *part, bool is_replaced)
{
	if (!is_replaced)
		mprotect(part->address, part->bytes, part->prot);
	changes++;
	syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, INT32_MAX);
}
