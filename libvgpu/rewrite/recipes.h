/* SPDX-License-Identifier: MIT */
/*
 * What each instruction of PTX is replaced by. OpenCL's special functions are made
 * from the same steps: see prelude.c.
 *
 * In the steps, $0 is the result and $1 to $3 are the operands. They may be one
 * register, so the last step alone writes $0. #a to #z are scratch registers of 32
 * bits, #A to #M of 16, #N and #O of 64, and #P to #Z are predicates. ^, ~ and &
 * stand for the instruction's rounding (or .rn), its .ftz and its .sat.
 */
#ifndef REWRITE_RECIPES_H
#define REWRITE_RECIPES_H

#include "libvgpu/rewrite/kinds.h"

struct recipe_steps {
	const char *opcode; /* without those three modifiers */
	enum rewrite_kind kind;
	int operands; /* with the result */
	const char *steps;
	enum {
		RECIPE_ANY_ROUNDING,
		RECIPE_NEAREST, /* it has .rn */
		RECIPE_FUSIBLE, /* it has no rounding, so it may become an FMA */
	} rounding;
};

/* Ends with an empty one. The first that fits is taken. */
extern const struct recipe_steps recipes_of_ptx[];

#endif
