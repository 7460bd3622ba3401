/* SPDX-License-Identifier: MIT */
/* The ways in which people say yes and no, in any case. */
#ifndef VGPU_CONTROL_WORD_H
#define VGPU_CONTROL_WORD_H

#include <stdbool.h>

/* yes, true or on */
bool word_is_on(const char *text);
/* no, false, off or none */
bool word_is_off(const char *text);

#endif
