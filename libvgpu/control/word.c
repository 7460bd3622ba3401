// SPDX-License-Identifier: MIT
#include <strings.h>

#include "libvgpu/control/word.h"

bool word_is_on(const char *text)
{
	return !strcasecmp(text, "yes") || !strcasecmp(text, "true") ||
	       !strcasecmp(text, "on");
}

bool word_is_off(const char *text)
{
	return !strcasecmp(text, "no") || !strcasecmp(text, "false") ||
	       !strcasecmp(text, "off") || !strcasecmp(text, "none");
}
