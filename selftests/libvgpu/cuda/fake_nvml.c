// SPDX-License-Identifier: MIT
/* NVML for two fake cards. A card's handle is the last digit of its UUID. */
#include <string.h>

#include "selftests/libvgpu/cuda/fake.h"

FAKE(nvmlInit_v2, void)
{
	return 0;
}

FAKE(nvmlDeviceGetCount_v2, unsigned int *count)
{
	*count = FAKE_DEVICES;
	return 0;
}

FAKE(nvmlDeviceGetHandleByUUID, const char *uuid, uintptr_t *device)
{
	*device = uuid[strlen(uuid) - 1] - '0';
	return 0;
}

FAKE(nvmlDeviceGetUtilizationRates, uintptr_t device, uint32_t rates[2])
{
	rates[0] = 100;
	rates[1] = 100;
	return 0;
}

FAKE(nvmlDeviceGetPowerUsage, uintptr_t device, unsigned int *milliwatts)
{
	*milliwatts = 70500 + 1000 * device;
	return 0;
}

FAKE(nvmlDeviceGetTemperature, uintptr_t device, int sensor,
     unsigned int *degrees)
{
	*degrees = 40 + device;
	return 0;
}
