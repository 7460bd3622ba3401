/* SPDX-License-Identifier: MIT */
/* This process's threads, as Linux tells them. Where it does not, each answer is the worse. */
#ifndef ISOLATED_THREADS_H
#define ISOLATED_THREADS_H

#include "libvgpu/base/util.h"

/* Whether one keeps @signal blocked for longer than its start or its end explains. */
bool threads_block(int signal);
bool threads_are_traced(void);
bool threads_have_stack_in(const void *address, size_t bytes);

#endif
