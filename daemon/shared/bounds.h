/* SPDX-License-Identifier: MIT */
/* What vgpud and a worker's sandbox agree on. */
#ifndef SHARED_BOUNDS_H
#define SHARED_BOUNDS_H

#include <signal.h>
#include <unistd.h>

#include "libvgpu/base/util.h"

/*
 * Has a sandbox's process 1 stop all the others for a while. A hold that is not
 * renewed lapses, so a daemon that dies leaves nobody stopped.
 */
#define BOUNDS_HOLD_SIGNAL SIGUSR1
#define BOUNDS_RELEASE_SIGNAL SIGUSR2
#define BOUNDS_HOLD_NS (2 * NSEC_PER_SEC)

/* The folders that a worker can write, apart from its cache. They are memory. */
#define BOUNDS_SCRATCH_DIRS "/tmp", "/dev/shm"
#define BOUNDS_SCRATCH_BYTES (256 * MIB)

/* In a vGPU's folder on disk: the compiler cache, which its workers can write. */
#define BOUNDS_CACHE_DIR "files"

/* The group of every worker that has a user of its own. vgpus_only lets it by. */
#define BOUNDS_WORKER_GROUP 0x7f000000U

#define BOUNDS_PROCESSES 16
/* By a vGPU's living workers. A file that has no name shows in no folder. */
#define BOUNDS_WRITTEN_BYTES (8 * GIB)

#define BOUNDS_BUILD_MS (10 * 60 * 1000)

/* For each vGPU, from its workers and again from vgpud about them. */
#define BOUNDS_LOG_LINES 200
#define BOUNDS_LOG_INTERVAL_NS NSEC_PER_SEC

/* Threads and processes of one worker. A CPU driver starts some per processor. */
static inline unsigned int bounds_tasks(void)
{
	return 128 + 4 * sysconf(_SC_NPROCESSORS_ONLN);
}

#endif
