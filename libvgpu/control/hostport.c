// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "libvgpu/control/hostport.h"
#include "libvgpu/control/size.h"

bool hostport_split(const char *text, char host[HOSTPORT_SIZE], uint16_t *port)
{
	const char *colon = strrchr(text, ':');
	int length = colon ? (int)(colon - text) : 0;
	bool brackets = length >= 2 && text[0] == '[' && colon[-1] == ']';
	uint32_t number;

	if (!colon || strlen(text) >= HOSTPORT_SIZE ||
	    (!brackets && memchr(text, ':', length)) ||
	    size_parse_count(colon + 1, "", 0, UINT16_MAX, &number))
		return false;
	snprintf(host, HOSTPORT_SIZE, "%.*s", length - 2 * brackets,
		 text + brackets);
	*port = number;
	return true;
}
