/* SPDX-License-Identifier: MIT */
/* Other processes: starting them, and knowing them again after a restart. */
#ifndef VGPUD_PROCESS_H
#define VGPUD_PROCESS_H

#include <sys/types.h>

#include "daemon/vgpud/vgpud.h"

/*
 * fork(). The child has a session of its own, default signals, and only stderr,
 * @input if that is not -1, and @keep as @as.
 * It may make system calls and nothing else.
 */
pid_t process_fork_with_input(int input, int keep, int as);

static inline pid_t process_fork(int keep, int as)
{
	return process_fork_with_input(-1, keep, as);
}

void process_exec(char *const argv[]) __attribute__((noreturn));

/* A pidfd, or a negative errno. */
int process_open(pid_t pid);
void process_kill(int pidfd);
/* 0 if it has ended. */
pid_t process_id(int pidfd);

/* Its effective user, or -1. */
uid_t process_user(pid_t pid);

/* By a signal, by a debugger or by its cgroup's freezer. */
bool process_is_stopped(pid_t pid);

/*
 * A mark is a file, KIND/NAME in the runtime folder, that names a process.
 * process_recall() hands @found each mark's name and a pidfd, or -ESRCH.
 */
void process_mark(const char *kind, const char *name, pid_t pid);
void process_unmark(const char *kind, const char *name);
void process_recall(const char *kind,
		    void (*found)(const char *name, int pidfd));

#endif
