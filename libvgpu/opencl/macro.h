/* SPDX-License-Identifier: MIT */
/*
 * Enough of macro expansion to find the file in "#include MACRO(...)". It does
 * not evaluate conditions, so the newest definition that it was given counts.
 */
#ifndef ICD_MACRO_H
#define ICD_MACRO_H

#include "libvgpu/opencl/text.h"

struct macros {
	struct macro *newest;
	unsigned int budget; /* of the expansion under way */
};

/* The length of the identifier or number at @at. */
size_t macro_word_length(const char *at);

/* @definition is what follows "#define ". */
int macros_define(struct macros *macros, const char *definition);
void macros_expand(struct macros *macros, const char *input,
		   struct text *output);
void macros_uninit(struct macros *macros);

#endif
