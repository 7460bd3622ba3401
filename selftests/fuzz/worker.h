/* SPDX-License-Identifier: MIT */
/* What worker.c and the fuzzer of one API's backend give each other. */
#ifndef VGPU_FUZZ_WORKER_H
#define VGPU_FUZZ_WORKER_H

#include "selftests/fuzz/fuzz.h"

/* The fuzzer's: it sets the quota and the driver up, and has its backend serve. */
void worker_start(void);
/* Greets, and makes one of everything, so that a short input has an effect. */
void worker_furnish(void);
extern long driver_handles; /* that are alive */
extern bool driver_refuses; /* its next command, or to make more */

extern uint64_t worker_quota;
bool worker_step(void);
void worker_deliver(const void *message);

#define DELIVER(name, NAME, ...)                                            \
	worker_deliver(&(struct vgpu_##name){ .header.opcode = VGPU_##NAME, \
					      __VA_ARGS__ })

#endif
