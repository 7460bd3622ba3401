// SPDX-License-Identifier: MIT
#include "libvgpu/opencl/api/context/feature.h"
#include "libvgpu/opencl/core/discovery.h"

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type,
		      cl_uint room, cl_device_id *devices, cl_uint *count)
{
	cl_device_id device = discovery_device(platform);
	cl_int err;

	if (!device)
		return CL_INVALID_PLATFORM;
	if (devices ? !room : !count)
		return CL_INVALID_VALUE;
	err = device_match_type(device, type);
	if (count)
		*count = !err;
	if (devices && !err)
		*devices = device;
	return err;
}

/* Programs size their buffers by this, so it must fit beside the context and some code. */
static cl_int device_clamped(cl_device_id device, cl_device_info name,
			     const struct info *info)
{
	uint64_t quota = device_refresh_quota(device);
	uint64_t context = device_number(device, VGPU_CAPABILITY_CONTEXT_BYTES);
	uint64_t taken = MIN(context + context / 8, quota - quota / 4);

	return INFO_VALUE(info, cl_ulong,
			  MIN(device_number(device, name), quota - taken));
}

static cl_int device_capability(cl_device_id device, cl_device_info name,
				const struct info *info)
{
	size_t bytes;
	const void *value =
		vgpu_capabilities_find(&device->capabilities, name, &bytes);

	if (!value || name >= VGPU_CAPABILITY_FIRST)
		return CL_INVALID_VALUE;
	return info_bytes(info, value, bytes);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room,
		       void *value, size_t *bytes)
{
	const struct info *info = &(struct info){ room, value, bytes };
	cl_int err;

	if (!object_is(device, &device_type))
		return CL_INVALID_DEVICE;
	if (feature_info(device, name, info, &err))
		return err;
	switch (name) {
	case CL_DEVICE_PLATFORM:
		return INFO_VALUE(info, cl_platform_id, &device->platform);
	case CL_DEVICE_REFERENCE_COUNT:
		return INFO_VALUE(info, cl_uint, 1);
	case CL_DEVICE_UUID_KHR:
		return info_bytes(info, device->info.uuid, VGPU_UUID_SIZE);
	case CL_DEVICE_GLOBAL_MEM_SIZE:
		return INFO_VALUE(info, cl_ulong, device_refresh_quota(device));
	case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
	case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
		return device_clamped(device, name, info);
	default:
		return device_capability(device, name, info);
	}
}

cl_int clRetainDevice(cl_device_id device)
{
	return object_is(device, &device_type) ? CL_SUCCESS : CL_INVALID_DEVICE;
}

cl_int clReleaseDevice(cl_device_id device)
{
	return clRetainDevice(device);
}
