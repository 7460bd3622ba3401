/* SPDX-License-Identifier: MIT */
/*
 * What to tell a program that has long waited at its gate. It hears of each
 * suspension once, and of every other cause once in its life.
 */
#ifndef VGPU_PATIENCE_H
#define VGPU_PATIENCE_H

#include "libvgpu/gate/gate.h"

struct vgpu_patience {
	uint64_t due; /* when the wait becomes a long one; 0 if there is none */
	uint64_t left; /* the gate's, when it began */
	unsigned int told; /* a bit for each cause */
};

/*
 * Returns a line to print, or NULL. Call it whenever the gate is polled, and by
 * @deadline, which it may bring forward.
 */
const char *vgpu_patience_review(struct vgpu_patience *patience,
				 const struct vgpu_gate *gate, uint64_t now,
				 uint64_t *deadline);

#endif
