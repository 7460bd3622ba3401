/* SPDX-License-Identifier: MIT */
/* A program never changes: each build makes a new one. */
#ifndef WORKER_PROGRAM_H
#define WORKER_PROGRAM_H

#include "daemon/worker/opencl/move.h"

struct program {
	struct object object;
	cl_program program;
	struct recipe recipe;
	struct build *build; /* that made it, with its source and its inputs */
	bool may_print;
};

extern const struct object_type program_type;

void program_limit_builds(unsigned int ms);
/* How long it may take to build them all again. */
uint64_t program_rebuild_limit_ns(void);
/* Ends the worker if a build is overdue. Returns when to ask again. */
uint64_t program_settle(uint64_t now);

#endif
