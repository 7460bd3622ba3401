/* SPDX-License-Identifier: MIT */
/* The LIMITS of a vGPU as text. The library checks them, and so does vgpud. */
#ifndef VGPU_CONTROL_LIMIT_H
#define VGPU_CONTROL_LIMIT_H

#include "kmod/core/core.h"
#include "libvgpu/control/error.h"

#define LIMIT_MEMORY_MIN MIB

/**
 * limit_parse() - set one field of @limits
 * @key: memory, weight, cap, priority or bandwidth
 * @text: the value
 * @device_bytes: what 100% of memory means
 * @limits: unchanged on failure
 * @error: says what @key accepts
 *
 * Return: 0 or -EINVAL.
 */
int limit_parse(const char *key, const char *text, uint64_t device_bytes,
		struct vgpu_limits *limits, struct error *error);

const char *limit_priority_name(uint32_t priority);

#endif
