/* SPDX-License-Identifier: MIT */
/*
 * The vGPUs of pods. Nothing is stored: a vGPU's name comes from the kubelet's
 * ids, and its UUID from that name and its pod's UID.
 */
#ifndef KUBERNETES_CLAIM_H
#define KUBERNETES_CLAIM_H

#include "daemon/kubernetes/resource.h"
#include "libvgpu/include/vgpu.h"

struct claim {
	struct resource *resource;
	struct json_object *pod;
	char name[VGPU_NAME_SIZE];
	unsigned int gib; /* for memory */
};

/* Makes it unless it is there. -ENOSPC if it must wait for room. */
int claim_ensure(struct vgpu_manager *manager, const struct claim *claim,
		 struct error *error);
/* Destroys the vGPUs of ours that serve none of @pods. */
void claim_sweep(struct vgpu_manager *manager, const struct json_object *pods);

#endif
