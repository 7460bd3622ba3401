/* SPDX-License-Identifier: MIT */
/*
 * CUDA keeps the events that processes share in a file of /dev/shm, which each of them
 * maps and pins. No worker can have a tenant's file, so they all get one window in its
 * place, from their first mapping on.
 */
#ifndef ISOLATED_EVENTS_H
#define ISOLATED_EVENTS_H

#include "libvgpu/base/util.h"

struct event_file {
	int fd;
	uint64_t key; /* the same in each process */
	uint64_t bytes; /* whole pages */
};

/* False if @fd is any other file. */
bool events_find_file(int fd, struct event_file *file);

#endif
