/* SPDX-License-Identifier: MIT */
/*
 * Comes before every file. Our libraries run in containers, on an older glibc
 * than they were built for. From 2.38, _GNU_SOURCE turns strtol(), sscanf() and
 * their kin into new symbols that also read binary numbers, which we do not need.
 */
#ifndef VGPU_BASE_LIBC_H
#define VGPU_BASE_LIBC_H

#include <features.h>

/* glibc has had two names for it. */
#undef __GLIBC_USE_C2X_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0

#endif
