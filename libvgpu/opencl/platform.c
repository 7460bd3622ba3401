// SPDX-License-Identifier: MIT
/* Finding the vGPUs. Every OpenCL program on the machine passes through here. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libvgpu/opencl/copier.h"
#include "libvgpu/opencl/device.h"

#define PLATFORMS_MAX 256

const struct object_type platform_type = { CL_INVALID_PLATFORM };

static cl_device_id devices[PLATFORMS_MAX];
static cl_uint device_count;

static int platform_describe(cl_device_id device, const char *path)
{
	struct vgpu_endpoint end;
	int err = vgpu_endpoint_open(&end, path);

	err = err ?: vgpu_endpoint_call(&end, VGPU_IOC_GET_INFO, &device->info);
	if (!err && device->info.abi_major != VGPU_ABI_MAJOR) {
		dprintf(STDERR_FILENO,
			"vgpu: %s has device ABI %u and this library %u; upgrade the older one\n",
			path, device->info.abi_major, VGPU_ABI_MAJOR);
		err = -EPROTONOSUPPORT;
	}
	err = err ?: end.ops->get_facts(&end, &device->facts);
	vgpu_endpoint_close(&end);
	device->info.name[VGPU_NAME_SIZE - 1] = '\0';
	return err;
}

static int platform_add(const char *path)
{
	cl_device_id device;
	int err;

	if (device_count == PLATFORMS_MAX)
		return -EMFILE;
	device = calloc(1, sizeof(*device));
	if (!device)
		return -ENOMEM;
	device->path = strdup(path);
	err = device->path ? platform_describe(device, path) : -ENOMEM;
	if (err) {
		free(device->path);
		free(device);
		return err;
	}
	device->dispatch = &icd_dispatch;
	device->type = &device_type;
	device->platform =
		(struct _cl_platform_id){ &icd_dispatch, &platform_type };
	device->quota = device->info.memory_limit_bytes;
	pthread_mutex_init(&device->lock, NULL);
	devices[device_count++] = device;
	return 0;
}

static void platform_add_named(const char *names)
{
	char *list = strdup(names), *rest = list, *path;

	while ((path = strsep(&rest, ":"))) {
		int err = *path ? platform_add(path) : 0;

		if (err)
			dprintf(STDERR_FILENO, "vgpu: cannot open %s: %s\n",
				path, strerror(-err));
	}
	free(list);
}

/* Those that cannot be opened are somebody else's. */
static void platform_add_folder(const char *folder, const char *below)
{
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/%s/*", folder, below);
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		platform_add(found.gl_pathv[i]);
	globfree(&found);
}

/* The parent keeps its channels. The child's first context opens a new one. */
static void platform_forked(void)
{
	for (cl_uint i = 0; i < device_count; i++) {
		pthread_mutex_init(&devices[i]->lock, NULL);
		for (struct link *link = devices[i]->link; link;
		     link = link->older)
			link_abandon(link);
	}
	copier_forget();
}

static void platform_search(void)
{
	const char *names = secure_getenv("VGPU_DEVICES");

	if (names) {
		platform_add_named(names);
	} else {
		platform_add_folder("/dev", "vgpu");
		platform_add_folder(secure_getenv("VGPU_RUNTIME_DIR") ?:
					    "/run/vgpu",
				    VGPU_SOCKET_DIR);
	}
	if (device_count)
		pthread_atfork(NULL, NULL, platform_forked);
}

static cl_uint platform_count(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, platform_search);
	return device_count;
}

cl_device_id platform_device(cl_platform_id platform)
{
	for (cl_uint i = 0; i < platform_count(); i++)
		if (!platform || platform == &devices[i]->platform)
			return devices[i];
	return NULL;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
	if (platforms ? !room : !count)
		return CL_INVALID_VALUE;
	for (cl_uint i = 0; platforms && i < room && i < platform_count(); i++)
		platforms[i] = &devices[i]->platform;
	if (count)
		*count = platform_count();
	return platform_count() ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

VGPU_EXPORT cl_int clGetPlatformInfo(cl_platform_id platform,
				     cl_platform_info name, size_t room,
				     void *value, size_t *bytes)
{
	static const cl_name_version icd = { CL_MAKE_VERSION(1, 0, 0),
					     "cl_khr_icd" };
	cl_device_id device = platform_device(platform);
	const struct info *info = &(struct info){ room, value, bytes };

	if (!device)
		return CL_INVALID_PLATFORM;
	switch (name) {
	case CL_PLATFORM_PROFILE:
		return info_string(info, vgpu_facts_string(&device->facts,
							   CL_DEVICE_PROFILE));
	case CL_PLATFORM_VERSION:
		return info_string(info, DEVICE_VERSION);
	case CL_PLATFORM_NUMERIC_VERSION:
		return INFO_VALUE(info, cl_version, DEVICE_NUMERIC_VERSION);
	case CL_PLATFORM_NAME:
	case CL_PLATFORM_VENDOR:
		return info_string(info, "vgpu");
	case CL_PLATFORM_EXTENSIONS:
		return info_string(info, icd.name);
	case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
		return info_bytes(info, &icd, sizeof(icd));
	case CL_PLATFORM_HOST_TIMER_RESOLUTION:
		return INFO_VALUE(info, cl_ulong, 0);
	case CL_PLATFORM_ICD_SUFFIX_KHR:
		return info_string(info, "VGPU");
	default:
		return CL_INVALID_VALUE;
	}
}

VGPU_EXPORT cl_int clIcdGetPlatformIDsKHR(cl_uint room,
					  cl_platform_id *platforms,
					  cl_uint *count)
{
	return clGetPlatformIDs(room, platforms, count);
}

VGPU_EXPORT void *clGetExtensionFunctionAddress(const char *name)
{
	if (name && !strcmp(name, "clIcdGetPlatformIDsKHR"))
		return clIcdGetPlatformIDsKHR;
	if (name && !strcmp(name, "clGetPlatformInfo"))
		return clGetPlatformInfo;
	return NULL;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform,
					       const char *name)
{
	return platform_device(platform) ? clGetExtensionFunctionAddress(name) :
					   NULL;
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform)
{
	return object_is(platform, &platform_type) ? CL_SUCCESS :
						     CL_INVALID_PLATFORM;
}

cl_int clUnloadCompiler(void)
{
	return CL_SUCCESS;
}
