// SPDX-License-Identifier: MIT
/* What vgpu-worker's probe asks to find a card. */
#include <string.h>

#include "selftests/libvgpu/cuda/fake.h"

FAKE(cuDeviceGet, int *device, int index)
{
	*device = index;
	return index < FAKE_DEVICES ? CUDA_OK : CUDA_INVALID_DEVICE;
}

FAKE(cuDeviceGetUuid, uint8_t uuid[16], int device)
{
	memset(uuid, 0, 16);
	uuid[15] = device + 1;
	return CUDA_OK;
}
