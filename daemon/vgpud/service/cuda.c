// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/shared/edits.h"
#include "daemon/vgpud/service/cuda.h"
#include "libvgpu/base/paths.h"
#include "libvgpu/nvidia/library.h"

#define CUDA_NODES "libvgpu-nodes.so"
#define CUDA_LIST_LINE(library) EDITS_DEBIAN_LIBS "/" library "\n"

static const struct {
	const char *field, *vendor, *ours, *for_linker;
	bool is_direct; /* an isolated tenant has the vendor's in its place */
} cuda_libraries[] = {
	{ "library", LIBRARY_VENDOR_CUDA, LIBRARY_CUDA, "libcuda.so", true },
	{ "nvml", LIBRARY_VENDOR_NVML, LIBRARY_NVML, "libnvidia-ml.so" },
};

void cuda_for_each_library(const struct device *device, bool is_isolated,
			   void (*visit)(const char *name, const char *path,
					 void *data),
			   void *data)
{
	char dir[PATH_MAX], ours[PATH_MAX], absent[PATH_MAX];

	/* Failing that, @visit is given paths that say what is missing. */
	paths_sibling(dir, VGPU_LIB_FROM_BIN "/vgpu");
	for (size_t i = 0; i < ARRAY_SIZE(cuda_libraries); i++) {
		const char *vendor = field_string(device_cuda(device),
						  cuda_libraries[i].field);

		file_path(ours, "%s/cuda/%s", dir, cuda_libraries[i].ours);
		file_path(absent, "%s/cuda/absent/%s", dir,
			  cuda_libraries[i].vendor);
		if (is_isolated && cuda_libraries[i].is_direct)
			file_path(ours, "%s", vendor ?: absent);
		else
			visit(cuda_libraries[i].vendor, vendor ?: absent, data);
		visit(cuda_libraries[i].ours, ours, data);
		visit(cuda_libraries[i].for_linker, ours, data);
	}
	file_path(ours, "%s/%s/" PATHS_PRELOAD, dir,
		  is_isolated ? "isolated" : "cuda");
	visit(PATHS_PRELOAD, ours, data);
	file_path(ours, "%s/isolated/" CUDA_NODES, dir);
	if (is_isolated)
		visit(CUDA_NODES, ours, data);
}

/* Tenants may outlive a daemon, so a name is never missing for a moment. */
static void cuda_link(const char *name, const char *target, void *dir)
{
	char path[PATH_MAX], fresh[PATH_MAX];

	file_path(path, "%s/%s", (char *)dir, name);
	file_path(fresh, "%s/.new", (char *)dir);
	unlink(fresh);
	if (symlink(target, fresh) || rename(fresh, path) || access(path, R_OK))
		log_line(
			"warning: CUDA will not work: cannot link %s to %s: %m",
			path, target);
}

/* Containers have it mounted, so it is never replaced. */
static void cuda_write_list(struct vgpud *vgpud, const char *name,
			    const char *text)
{
	char path[PATH_MAX];
	int err;

	file_path(path, "%s/%s", vgpud->runtime_dir, name);
	if (!access(path, R_OK))
		return;
	err = file_replace(path, text, false);
	if (err)
		log_line(
			"warning: containers will not start: cannot write %s: %s",
			path, strerror(-err));
}

static void cuda_link_folder(const struct device *device, bool is_isolated)
{
	char dir[PATH_MAX], smi[PATH_MAX];

	file_path(dir, "%s/%s", device->vgpud->runtime_dir,
		  is_isolated ? PATHS_ISOLATED_DIR : PATHS_CUDA_DIR);
	file_make_dir(dir, 0755);
	cuda_for_each_library(device, is_isolated, cuda_link, dir);
	if (field_string(device_cuda(device), "smi") &&
	    !paths_sibling(smi, VGPU_LIB_FROM_BIN "/vgpu/cuda/nvidia-smi"))
		cuda_link("nvidia-smi", smi, dir);
}

void cuda_link_libraries(struct vgpud *vgpud)
{
	const struct device *device;

	device_for_each(device, vgpud) {
		if (!device_cuda(device))
			continue;
		/* One driver serves all of a host's cards. */
		cuda_link_folder(device, false);
		cuda_link_folder(device, true);
		cuda_write_list(vgpud, PATHS_PRELOAD_LIST,
				CUDA_LIST_LINE(PATHS_PRELOAD));
		cuda_write_list(vgpud, CUDA_ISOLATED_LIST,
				CUDA_LIST_LINE(PATHS_PRELOAD)
					CUDA_LIST_LINE(CUDA_NODES));
		return;
	}
}
