/* SPDX-License-Identifier: MIT */
/*
 * A kernel function. Its arguments come with each launch, so all of a client's
 * cl_kernels for one function share it.
 */
#ifndef WORKER_KERNEL_H
#define WORKER_KERNEL_H

#include "daemon/worker/opencl/command.h"
#include "daemon/worker/opencl/program.h"

/* What the driver was last given, which need not be given again. */
struct kernel_arg {
	uint64_t bytes; /* 0 if that is not known */
	uint64_t serial; /* an object's; 0 for a value, and all ones for NULL */
	char value[64];
	bool takes_words; /* it is known to be no pointer */
};

struct kernel {
	struct object object;
	cl_kernel kernel;
	struct recipe recipe;
	char *name;
	struct program *program;
	cl_uint arg_count;
	struct kernel_arg *args;
};

extern const struct object_type kernel_type;

struct arg_reader {
	const uint8_t *at;
	size_t left;
};

/*
 * Has @command hold @kernel, and then an object or NULL for each argument. Folds
 * into @identity what may decide how long it runs.
 */
cl_int kernel_hold(struct command *command, struct kernel *kernel,
		   struct arg_reader *reader, uint64_t *identity);
/* Gives the driver the arguments of the kernel whose holds start at @holds. */
cl_int kernel_set_args(struct object **holds, struct arg_reader *reader);

/* Gives the driver the sizes of local memory among @args. */
void kernel_set_local_args(struct kernel *kernel, const uint8_t *args,
			   size_t bytes);

#endif
