/* SPDX-License-Identifier: MIT */
/* What a worker takes of the host, by the kernel's count and not its own word. */
#ifndef VGPUD_CENSUS_H
#define VGPUD_CENSUS_H

#include <dirent.h>

#include "daemon/vgpud/vgpud.h"

struct census {
	pid_t launcher;
	int keeper; /* its folder in /proc, once the sandbox is up; else -1 */
	DIR *inside; /* then also the sandbox's own /proc */

	uint64_t cpu_ns; /* since its start */
	uint64_t memory_bytes; /* private, with its scratch files */
	uint64_t surely_bytes; /* the same, if its processes all share theirs */
	uint64_t written_bytes; /* to disks, since its start */
	unsigned int processes; /* counting stops just past BOUNDS_PROCESSES */
	unsigned int tasks;
	bool is_hiding; /* a process has made its memory unreadable */
};

void census_init(struct census *census, pid_t launcher);
/* Of a worker that has no sandbox, it counts the one process. */
void census_take(struct census *census);
/* To the sandbox's keeper. False if there is none. */
bool census_signal(const struct census *census, int number);
void census_fini(struct census *census);

#endif
