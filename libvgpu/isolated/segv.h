/* SPDX-License-Identifier: MIT */
/*
 * Shares SIGSEGV with the program, for what userfaultfd cannot do, or may not, as in most
 * containers. Our handler is installed when it is first needed. It comes first, and
 * passes every other fault to the action that the program has set.
 */
#ifndef ISOLATED_SEGV_H
#define ISOLATED_SEGV_H

#include <signal.h>

#include "libvgpu/base/util.h"

/* Runs in the thread that faulted. True if that is to try again. */
typedef bool segv_taker(const siginfo_t *fault);

/* Also after a fork. */
void segv_start(void);
/*
 * From now on @take hears of each fault in a thread that does not block SIGSEGV. False
 * if something has put a handler in the place of ours. The caller serialises this one.
 */
bool segv_catch(segv_taker *take);

/* libc's calls, as the program sees them. They never block SIGSEGV. */
int segv_sigaction(int number, const struct sigaction *action,
		   struct sigaction *old);
int segv_sigprocmask(int how, const sigset_t *set, sigset_t *old);
/* signal() for SIGSEGV, in the flavour that has those @flags */
sighandler_t segv_signal(sighandler_t handler, int flags);

#endif
