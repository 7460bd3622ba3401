// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/vgpud/vgpud.h"

void log_line(const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	error_sanitise(text, strlen(text));
	fprintf(stderr, "vgpud: %s\n", text);
}
