/* SPDX-License-Identifier: MIT */
/* Keeps the vGPUs, and what the node offers, in step with its pods. */
#ifndef KUBERNETES_POOL_H
#define KUBERNETES_POOL_H

#include "daemon/kubernetes/resource.h"

/* Once a second. It asks the API server only when it has cause. */
void pool_tick(void);
/* Whether the vGPUs of a container that has these ids are ready. */
int pool_prepare(struct resource *resource, const Kube__Ids *ids,
		 struct error *error);

/* Calls @visit with the name of each vGPU that the ids stand for. */
void pool_for_each_name(const struct resource *resource, char *const *ids,
			size_t count,
			void (*visit)(const char *name, void *data),
			void *data);

#endif
