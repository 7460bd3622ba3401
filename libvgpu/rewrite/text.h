/* SPDX-License-Identifier: MIT */
/* What the rewriters of PTX and of OpenCL C do alike with text. */
#ifndef REWRITE_TEXT_H
#define REWRITE_TEXT_H

#include <stdio.h>

#include "libvgpu/rewrite/rewrite.h"

/* Each of our names starts so. Text that has one has been rewritten already. */
#define TEXT_PREFIX "vgpu_rw"

struct span {
	const char *start;
	int length;
};

/* A result that is being written. */
struct draft {
	FILE *out;
	char *text;
	size_t length;
};

bool span_is(struct span span, const char *text);
/* Past the comment or the quoted text that starts at @at; else @at. */
const char *text_skip_inert(const char *at);

bool draft_open(struct draft *draft);
bool draft_is_too_long(struct draft *draft);
/* NULL if it is too long, or if memory has run out. */
char *draft_close(struct draft *draft);
/* The same, as a result that is empty unless something has been @applied. */
struct rewrite draft_finish(struct draft *draft, uint32_t applied);

#endif
