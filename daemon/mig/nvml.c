// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>

#include "daemon/mig/nvml.h"

struct nvml nvml;
static void *library;
static bool is_open;

int nvml_fail(struct error *error, int result, const char *what)
{
	const char *(*explain)(int result) = dlsym(library, "nvmlErrorString");

	if (result == NVML_NO_PERMISSION)
		return error_set(error, -EACCES, "%s: that needs root", what);
	if (result == NVML_IN_USE)
		return error_set(
			error, -EBUSY,
			"%s: it is in use (stop what 'nvidia-smi' lists, and any monitoring agent)",
			what);
	return error_set(error, -EIO, "%s: %s (NVML error %d)", what,
			 explain ? explain(result) : "it failed", result);
}

static void *nvml_find(const char *name, const char **lacking)
{
	void *function = dlsym(library, name);

	if (!function)
		*lacking = name;
	return function;
}

#define NVML_FIND(name, ...) nvml.name = nvml_find(#name, &lacking);

int mig_open(struct error *error)
{
	const char *lacking = NULL;
	int result;

	if (!dlopen("libnvidia-ml.so.1", RTLD_LAZY))
		return error_set(
			error, -ENOENT,
			"there is no libnvidia-ml.so.1 (install NVIDIA's driver)");
	/* Under `vgpuctl run` that was ours, with the vendor's behind it. */
	library = dlopen("libvgpu-vendor-nvml.so.1", RTLD_LAZY | RTLD_NOLOAD) ?:
			  dlopen("libnvidia-ml.so.1", RTLD_LAZY);
	NVML_FUNCTIONS(NVML_FIND)
	if (lacking)
		return error_set(
			error, -ENOSYS,
			"NVIDIA's driver is too old for MIG here: it lacks %s (upgrade it)",
			lacking);
	result = nvml.nvmlInit_v2();
	is_open = !result;
	return result ? nvml_fail(error, result,
				  "cannot reach NVIDIA's driver") :
			0;
}

void mig_close(void)
{
	if (is_open)
		nvml.nvmlShutdown();
	is_open = false;
}

const char *mig_driver_version(void)
{
	static char version[MIG_TEXT_SIZE];

	nvml.nvmlSystemGetDriverVersion(version, sizeof(version));
	return version;
}
