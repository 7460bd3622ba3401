/* SPDX-License-Identifier: MIT */
/*
 * Makes an isolated tenant's calls to NVIDIA's kernel driver. The tenant has
 * NVIDIA's own libraries, and none of the driver's nodes.
 */
#ifndef ISOLATED_BACKEND_H
#define ISOLATED_BACKEND_H

#include "libvgpu/wire/nvidia.h"

/* If this is set, the tenant's hello is refused with it, and the card is not opened. */
extern const char *isolated_obstacle;

void isolated_open(const char *library, const char *uuid,
		   void (*loaded)(void *handle));
/*
 * In a worker of another kind. It then takes no memory while an isolated process has
 * some that nobody pays for.
 */
void isolated_heed(void);
void isolated_serve(int channel, unsigned int build_ms);

#endif
