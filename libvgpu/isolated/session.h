/* SPDX-License-Identifier: MIT */
/*
 * An isolated process's channel, over which its worker makes its calls to NVIDIA's
 * kernel driver. It is opened with the first of the driver's nodes.
 *
 * Each function returns as the system call that it stands for does.
 */
#ifndef ISOLATED_SESSION_H
#define ISOLATED_SESSION_H

#include <sys/types.h>

#include "libvgpu/base/util.h"

/* @node is as in nvidia.spec. The descriptor polls as readable at each event. */
int session_open(uint32_t node);
int session_close(int fd);

int session_ioctl(int fd, unsigned int request, void *arg);
void *session_mmap(void *address, size_t bytes, int prot, int flags, int fd,
		   off_t offset);
/* Fails unless that is all of a file of CUDA's events, and a window can stand for it. */
void *session_mmap_events(void *address, size_t bytes, int prot, int flags,
			  int fd);
/* Before the program unmaps or replaces any range. */
void session_unmapping(void *address, size_t bytes);
/*
 * After a thread has come that blocks SIGSEGV, and before it runs the program's code.
 * Later rests and exchanges find it by themselves.
 */
void session_doubt_segv(void);

#endif
