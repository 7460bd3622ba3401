/* SPDX-License-Identifier: MIT */
/* The OpenCL C that goes before a program, and takes the place of built-in functions. */
#ifndef REWRITE_PRELUDE_H
#define REWRITE_PRELUDE_H

#include "libvgpu/rewrite/text.h"

/* `a / b` becomes `a * PRELUDE_OVER(b)`. */
#define PRELUDE_OVER TEXT_PREFIX "_over"

/* The bit of the built-in function @name, if one of @kinds replaces it; else 0. */
uint64_t prelude_find(struct span name, uint32_t kinds);
/* Returns the kinds that it has used for those @functions. */
uint32_t prelude_write(FILE *out, uint64_t functions, uint32_t kinds,
		       bool divides);

#endif
