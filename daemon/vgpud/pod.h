/* SPDX-License-Identifier: MIT */
/*
 * The Kubernetes pod that a vGPU serves. That is kept in the runtime folder, so
 * like the pod it outlasts the daemon and not a reboot.
 */
#ifndef VGPUD_POD_H
#define VGPUD_POD_H

#include "daemon/vgpud/mediator.h"

struct pod {
	const char *namespace, *name;
};

/* @text is NAMESPACE/NAME, or NULL for none. */
int pod_assign(const uuid_t vgpu, const char *text);
/* Both names are NULL if it has none. They last until the next change. */
struct pod pod_of(const uuid_t vgpu);
/* Forgets the pods of vGPUs that have gone. */
void pod_follow(const struct roster *roster);

#endif
