/* SPDX-License-Identifier: MIT */
/* Tells a guest of its card, and lets it read the files of NVIDIA's driver. */
#ifndef SUPPLY_BACKEND_H
#define SUPPLY_BACKEND_H

#include "libvgpu/wire/supply.h"

/* If this is set, every request is refused with it, and nothing is opened. */
extern const char *supply_obstacle;

void supply_open(const char *library, const char *uuid,
		 void (*loaded)(void *handle));
void supply_serve(int channel, unsigned int build_ms);

#endif
