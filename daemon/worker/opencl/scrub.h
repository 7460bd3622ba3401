/* SPDX-License-Identifier: MIT */
/*
 * A driver may hand out memory with its last owner's data in it. So a buffer or
 * image is zeroed before its first use, under the lease of the command that uses
 * it. That holds however the last owner ended.
 */
#ifndef WORKER_SCRUB_H
#define WORKER_SCRUB_H

#include "daemon/worker/opencl/command.h"
#include "daemon/worker/opencl/memory.h"

/* The storage behind @object, if that has yet to be zeroed. */
static inline struct memory *scrub_subject(struct object *object)
{
	struct memory *memory;

	if (!object || object->type != &memory_type)
		return NULL;
	memory = container_of(object, struct memory, object);
	while (memory->parent)
		memory = memory->parent;
	return memory->is_scrubbed ? NULL : memory;
}

bool scrub_is_under_way(struct command *command);
/* Needs an open gate. False if @command need wait for no more zeroing. */
bool scrub_start(struct command *command);
/*
 * After that: puts fills before @command, if its queue keeps the order. Waiting
 * for them would leave the device idle. It may not run unless this succeeds.
 */
cl_int scrub_finish(struct command *command);
/* As @command ends. */
void scrub_confirm(const struct command *command, bool has_run);

#endif
