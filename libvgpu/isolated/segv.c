// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "libvgpu/isolated/segv.h"

#define SEGV_TAKERS_MAX 3

static struct {
	pid_t pid; /* the child of a vfork() has our memory, but its own actions */
	atomic_flag lock;
	bool is_installed;
	struct sigaction program;
	segv_taker *_Atomic takers[SEGV_TAKERS_MAX];
} segv;

/* Handlers take it too. Its holder must touch no memory of the program's. */
static sigset_t segv_lock(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	while (atomic_flag_test_and_set(&segv.lock))
		sched_yield();
	return before;
}

static void segv_unlock(const sigset_t *mask)
{
	atomic_flag_clear(&segv.lock);
	sigprocmask(SIG_SETMASK, mask, NULL);
}

/* Does what Linux would have done with the program's action. */
static void segv_pass(int number, siginfo_t *info, void *context)
{
	sigset_t mask = segv_lock();
	struct sigaction action = segv.program;

	if (action.sa_flags & SA_RESETHAND && action.sa_handler != SIG_IGN)
		segv.program.sa_handler = SIG_DFL;
	segv_unlock(&mask);
	if (action.sa_handler == SIG_IGN && info->si_code <= 0)
		return;
	if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
		sigaction(number, &(struct sigaction){ 0 }, NULL);
		/* A fault happens again, and so the core shows its place. */
		if (info->si_code <= 0)
			raise(number);
		return;
	}
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, number);
	sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static void segv_handle(int number, siginfo_t *info, void *context)
{
	bool is_taken = false;
	int saved = errno;

	for (size_t i = 0; !is_taken && i < SEGV_TAKERS_MAX; i++)
		is_taken = info->si_code > 0 && segv.takers[i] &&
			   atomic_load(&segv.takers[i])(info);
	errno = saved;
	if (!is_taken)
		segv_pass(number, info, context);
}

/*
 * Only on another stack can the program hear that its own has overflowed. Its mask keeps
 * other handlers off that stack.
 */
static void segv_install(const struct sigaction *program)
{
	struct sigaction ours = {
		.sa_sigaction = segv_handle,
		.sa_mask = program->sa_mask,
		.sa_flags = SA_SIGINFO | SA_NODEFER |
			    (program->sa_flags & (SA_ONSTACK | SA_RESTART)),
	};

	sigdelset(&ours.sa_mask, SIGSEGV);
	segv.program = *program;
	segv.is_installed = !sigaction(SIGSEGV, &ours, NULL);
}

/* The first calls look libc's up, which a handler could not do. */
void segv_start(void)
{
	sigset_t inherited = { 0 };

	sigaction(SIGSEGV, NULL, NULL);
	sigaddset(&inherited, SIGSEGV);
	sigprocmask(SIG_UNBLOCK, &inherited, NULL);
	atomic_flag_clear(&segv.lock);
	segv.pid = getpid();
}

bool segv_catch(segv_taker *take)
{
	struct sigaction current;
	size_t slot = 0;
	sigset_t mask;
	bool is_ours;

	while (segv.takers[slot] && segv.takers[slot] != take)
		slot++;
	segv.takers[slot] = take;

	mask = segv_lock();
	sigaction(SIGSEGV, NULL, &current);
	/* What has got round us may pass faults on to us, so we cannot pass them back. */
	is_ours = !segv.is_installed || current.sa_sigaction == segv_handle;
	if (!segv.is_installed)
		segv_install(&current);
	is_ours &= segv.is_installed;
	segv_unlock(&mask);
	return is_ours;
}

static void segv_exchange(const struct sigaction *action, struct sigaction *old)
{
	sigset_t mask = segv_lock();

	sigaction(SIGSEGV, NULL, old);
	if (old->sa_sigaction == segv_handle)
		*old = segv.program;
	if (action && segv.is_installed)
		segv_install(action);
	else if (action)
		sigaction(SIGSEGV, action, NULL);
	segv_unlock(&mask);
}

int segv_sigaction(int number, const struct sigaction *action,
		   struct sigaction *old)
{
	struct sigaction wanted, before;

	if (action) {
		wanted = *action;
		action = &wanted;
		if (number != SIGSEGV)
			sigdelset(&wanted.sa_mask, SIGSEGV);
	}
	if (number != SIGSEGV || segv.pid != getpid())
		return sigaction(number, action, old);
	segv_exchange(action, &before);
	if (old)
		*old = before;
	return 0;
}

/*
 * Blocking it never spared a program, since Linux kills one that faults meanwhile. But
 * it stays blocked in its own handler, or a fault there would start that again and again.
 */
int segv_sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t wanted;

	if (!set || how == SIG_UNBLOCK || !sigismember(set, SIGSEGV))
		return sigprocmask(how, set, old);
	if (how == SIG_SETMASK && !sigprocmask(SIG_BLOCK, NULL, &wanted) &&
	    sigismember(&wanted, SIGSEGV))
		return sigprocmask(how, set, old);
	wanted = *set;
	sigdelset(&wanted, SIGSEGV);
	return sigprocmask(how, &wanted, old);
}

sighandler_t segv_signal(sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	return segv_sigaction(SIGSEGV, &action, &action) ? SIG_ERR :
							   action.sa_handler;
}
