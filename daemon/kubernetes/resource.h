/* SPDX-License-Identifier: MIT */
/*
 * What the node offers: each profile, and memory. The kubelet counts a resource
 * in ids, which here are numbers. resource_lock covers the lists.
 */
#ifndef KUBERNETES_RESOURCE_H
#define KUBERNETES_RESOURCE_H

#include <sys/types.h>

#include "daemon/kubernetes/plugin.h"
#include "kmod/uapi/vgpu.h"

#define RESOURCE_IDS_MAX 4096

struct resource {
	struct list node;
	char name[sizeof(PLUGIN_DOMAIN) + VGPU_NAME_SIZE];
	const char *kind; /* the name without its domain */
	bool is_memory;

	uint64_t held_at[RESOURCE_IDS_MAX]; /* when a container last had it */
	bool listed[RESOURCE_IDS_MAX];
	unsigned int count; /* of those */
	uint64_t edition; /* of the list; 0 before the first */
	unsigned int told; /* to the scheduler: a lower count, which is to come */
	uint64_t shrinks_at; /* 0 unless it is */

	/* See service.c */
	int listener;
	ino_t inode;
	uint64_t watched_at;
};

extern pthread_mutex_t resource_lock;
/* None is ever removed. */
extern struct list resources;

/* NULL for a profile whose name Kubernetes does not allow. */
struct resource *resource_add(const char *kind);
struct resource *resource_find(const char *name);
/* -1 unless @text is an id. */
int resource_id(const char *text);
/* The vGPU that an id stands for, or for memory a container's lowest id. */
void resource_name_vgpu(const struct resource *resource, int id,
			char name[VGPU_NAME_SIZE]);
/* Lists so many ids, first those that were held last. */
void resource_offer(struct resource *resource, unsigned int count);

#endif
