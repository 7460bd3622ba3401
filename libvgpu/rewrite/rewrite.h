/* SPDX-License-Identifier: MIT */
/*
 * Rewrites kernels so that they avoid slow instructions. What is not understood
 * stays as it is. A caller whose driver refuses the result loads the original.
 */
#ifndef REWRITE_REWRITE_H
#define REWRITE_REWRITE_H

#include "libvgpu/rewrite/kinds.h"

/* Larger input, and input whose result would be larger, stays unchanged. */
#define REWRITE_BYTES_MAX (256 * MIB)

#define REWRITE_MACHINE_CODE_NOTICE \
	"a module has only machine code for this card, and runs without the vGPU's rewrites (see 'vgpuctl show')"

struct rewrite {
	char *text; /* for the caller to free; NULL if nothing has changed */
	uint32_t applied;
	bool is_machine_code;
};

struct rewrite rewrite_ptx(const char *text, uint32_t kinds);
/* PTX, a cubin or a fat binary, for a card such as sm_90, which is @arch 90. */
struct rewrite rewrite_image(const void *data, size_t bytes, uint32_t kinds,
			     unsigned int arch);
/* OpenCL C whose files have been included. */
struct rewrite rewrite_source(const char *source, const char *options,
			      uint32_t kinds);
/* Blanks the build options with which the compiler would undo that. */
void rewrite_options(char *options);

/* What @rewrite adds to a tally, once the driver @has_taken its text, or not. */
static inline struct rewrite_tally rewrite_count(const struct rewrite *rewrite,
						 bool has_taken)
{
	return (struct rewrite_tally){
		.applied = has_taken ? rewrite->applied : 0,
		.rewritten = has_taken,
		.unchanged = !has_taken && !rewrite->is_machine_code,
		.machine_code = rewrite->is_machine_code,
	};
}

#endif
