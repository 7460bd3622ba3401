/* SPDX-License-Identifier: MIT */
/* NVML, for the helpers that only ask it things. Any function may be missing. */
#ifndef SENSORS_NVML_H
#define SENSORS_NVML_H

#include <dlfcn.h>
#include <stddef.h>

/* A driver that hangs must not keep a helper for good. */
#define SENSORS_TIMEOUT_S 20

/* NULL if @path is empty, or no driver answers. */
static inline void *nvml_open(const char *path)
{
	void *nvml = *path ? dlopen(path, RTLD_LAZY) : NULL;
	int (*init)(void) = nvml ? dlsym(nvml, "nvmlInit_v2") : NULL;

	return init && !init() ? nvml : NULL;
}

#endif
