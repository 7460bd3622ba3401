/* SPDX-License-Identifier: MIT */
/* A module's image, for which the driver's calls take no size. */
#ifndef FORWARD_IMAGE_H
#define FORWARD_IMAGE_H

#include "libvgpu/wire/cuda.h"

struct image {
	const void *data;
	size_t bytes;
};

/* Finds the extent of PTX, a cubin or a fat binary. */
int image_measure(struct image *image, const void *data);
/* The caller frees the data. */
int image_read(struct image *image, const char *path);

#endif
