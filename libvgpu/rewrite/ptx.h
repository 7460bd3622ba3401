/* SPDX-License-Identifier: MIT */
/* One instruction of PTX. */
#ifndef REWRITE_PTX_H
#define REWRITE_PTX_H

#include "libvgpu/rewrite/text.h"

/* Those of an mma. The members of a vector count singly. */
#define PTX_OPERANDS_MAX 14

struct statement {
	char opcode[64]; /* without the three modifiers below */
	char rounding[4]; /* such as ".rn", or empty */
	bool flushes, saturates;
	struct span operands[PTX_OPERANDS_MAX];
	int count;
	bool has_vector;
};

/*
 * Writes steps, as recipes.h describes them, that do a tensor core's work on
 * other units. They name the operands $0 to $9 and $A to $D. False if
 * @statement is no mma that it knows.
 */
bool mma_write_steps(FILE *out, const struct statement *statement);

#endif
