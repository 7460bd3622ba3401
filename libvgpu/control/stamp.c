// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "libvgpu/control/stamp.h"

uint64_t stamp_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * USEC_PER_SEC + now.tv_nsec / NSEC_PER_USEC;
}

void stamp_add(struct json_object *to, uint64_t us)
{
	time_t seconds = us / USEC_PER_SEC;
	struct stamp_text out;
	struct tm parts = {};
	size_t length;

	gmtime_r(&seconds, &parts);
	length = strftime(out.text, sizeof(out.text), "%FT%T", &parts);
	snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ",
		 (unsigned int)(us % USEC_PER_SEC / 1000));
	field_add_string(to, "time", out.text);
	field_add_number(to, "time_us", us);
}

struct stamp_text stamp_local(uint64_t us)
{
	time_t seconds = us / USEC_PER_SEC;
	struct stamp_text out;
	struct tm parts = {};

	localtime_r(&seconds, &parts);
	strftime(out.text, sizeof(out.text), "%F %T", &parts);
	return out;
}
