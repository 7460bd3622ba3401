// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/probe/fail.h"

void fail(const char *format, ...)
{
	va_list args;

	fputs("vgpuctl: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

void *must_have(void *pointer)
{
	if (!pointer)
		fail("out of memory");
	return pointer;
}
