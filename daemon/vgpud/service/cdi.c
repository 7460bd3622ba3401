// SPDX-License-Identifier: MIT
/*
 * All that a container needs is mounted where its programs look by default.
 * Nothing rests on its environment, which a process can lose or clear.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/shared/edits.h"
#include "daemon/shared/lineage.h"
#include "daemon/vgpud/model/mediator.h"
#include "daemon/vgpud/model/problem.h"
#include "daemon/vgpud/model/trust.h"
#include "daemon/vgpud/service/cdi.h"
#include "daemon/vgpud/service/cuda.h"
#include "daemon/vgpud/service/mps.h"
#include "daemon/vgpud/service/shelter.h"
#include "daemon/vgpud/service/standin.h"
#include "daemon/vgpud/store/rewrites.h"
#include "libvgpu/base/paths.h"
#include "libvgpu/transport/socket_abi.h"

#define CDI_FILE "vgpu.io-gpu.json"
#define CDI_SYSTEM_DIR "/var/run/cdi"
#define CDI_ICD_LIBRARY "/usr/lib/vgpu/libvgpu-opencl.so.1"

static void cdi_add_helper(struct json_object *edits, const char *path)
{
	edits_add_library(basename(path), path, edits);
}

/* It keeps the folder that it lies in, as in gbm/nvidia-drm_gbm.so. */
static void cdi_add_plugin(struct json_object *edits, const char *path)
{
	const char *slash =
		memrchr(path, '/', MAX(basename(path) - path - 1, 0));

	edits_add_library(slash ? slash + 1 : path, path, edits);
}

static void cdi_add_each(struct json_object *edits, struct json_object *driver,
			 const char *key,
			 void (*add)(struct json_object *edits,
				     const char *path))
{
	struct json_object *list = field_get(driver, key, json_type_array);

	for (size_t i = 0; list && i < json_object_array_length(list); i++)
		add(edits,
		    json_object_get_string(json_object_array_get_idx(list, i)));
}

static void cdi_add_configs(struct json_object *edits,
			    struct json_object *driver)
{
	struct json_object *configs =
		field_get(driver, "configs", json_type_object);
	struct json_object_iter config;

	if (!configs)
		return;
	json_object_object_foreachC(configs, config)
		edits_mount(edits, json_object_get_string(config.val),
			    config.key, "", "ro");
}

/* What an isolated container and a direct one have different files for. */
static void cdi_add_front(struct json_object *edits,
			  const struct device *device, bool is_isolated)
{
	char list[PATH_MAX];

	cuda_for_each_library(device, is_isolated, edits_add_library, edits);
	file_path(list, "%s/%s", device->vgpud->runtime_dir,
		  is_isolated ? CUDA_ISOLATED_LIST : PATHS_PRELOAD_LIST);
	edits_mount(edits, list, "/etc", "ld.so.preload", "ro");
}

/* What is the same for all of NVIDIA's cards. */
static void cdi_add_driver(struct json_object *edits,
			   const struct device *device)
{
	struct json_object *driver = device_cuda(device);
	const char *smi = field_string(driver, "smi");
	char filter[PATH_MAX];

	cdi_add_each(edits, driver, "helpers", cdi_add_helper);
	cdi_add_each(edits, driver, "plugins", cdi_add_plugin);
	cdi_add_configs(edits, driver);
	edits_prefer_libcuda(edits);
	if (smi &&
	    !paths_sibling(filter, VGPU_LIB_FROM_BIN "/vgpu/cuda/nvidia-smi")) {
		edits_mount(edits, filter, "/usr/bin", "nvidia-smi", "ro");
		edits_mount(edits, smi, PATHS_CONTAINER_SMI, "", "ro");
	}
}

/*
 * A device of the host's, if they are all NVIDIA's. The driver's hundred mounts
 * are then listed once, and not for each vGPU: engines read the spec at each start.
 */
static const struct device *cdi_common_driver(struct vgpud *vgpud)
{
	const struct device *device, *any = NULL;

	device_for_each(device, vgpud) {
		if (!device_cuda(device))
			return NULL;
		any = device;
	}
	return any;
}

/* The same, if none of them isolates its containers. */
static const struct device *cdi_common_front(struct vgpud *vgpud)
{
	return trust_is_needed_anywhere(vgpud) ? NULL :
						 cdi_common_driver(vgpud);
}

/* Only its name counts, so any file serves. */
static void cdi_add_brand(struct vgpud *vgpud, struct json_object *edits,
			  const struct vgpu *vgpu)
{
	char file[PATH_MAX], brand[24];

	file_path(file, "%s/" PATHS_PRELOAD_LIST, vgpud->runtime_dir);
	snprintf(brand, sizeof(brand), "%llx",
		 (unsigned long long)lineage_of_vgpu(vgpud->runtime_dir,
						     UUID_TEXT(vgpu->uuid)));
	edits_mount(edits, file, LINEAGE_MOUNTS, brand, "ro");
}

static void cdi_add_direct(struct vgpud *vgpud, struct json_object *edits,
			   const struct vgpu *vgpu)
{
	uint32_t rewrites = rewrites_in_force(vgpud, vgpu);
	char pipes[PATH_MAX];
	struct error setting;

	cdi_add_each(edits, device_cuda(vgpu->device), "nodes", edits_add_node);
	if (vgpu_needs_mps(vgpu)) {
		mps_pipe_dir(vgpu->device, pipes);
		edits_mount(edits, pipes, PATHS_SYSTEM_DIR "/" MPS_DIR,
			    basename(pipes), "rw");
	}
	error_format(&setting, "%s=%s", rewrite_variable(vgpu->uuid).text,
		     REWRITE_TEXT(rewrites));
	if (rewrites)
		edits_add_setting(edits, setting.text);
}

static void cdi_add_standin(const char *node, const char *file, void *edits)
{
	edits_mount(edits, file, "/dev", node, "ro");
}

static void cdi_add_cuda(struct vgpud *vgpud, struct json_object *edits,
			 const struct vgpu *vgpu, bool is_isolated)
{
	if (!cdi_common_driver(vgpud))
		cdi_add_driver(edits, vgpu->device);
	if (!cdi_common_front(vgpud))
		cdi_add_front(edits, vgpu->device, is_isolated);
	cdi_add_brand(vgpud, edits, vgpu);
	if (is_isolated) {
		standin_for_each(vgpu->device, cdi_add_standin, edits);
		edits_add_hook(edits, "--isolated");
	} else {
		cdi_add_direct(vgpud, edits, vgpu);
	}
}

/*
 * CDI cannot refuse a device, and crun drops what a hook prints. But every runtime
 * names a file that it cannot mount, and nobody can make one in /proc.
 */
static void cdi_add_refusal(struct json_object *edits, const char *why)
{
	char path[PATH_MAX];

	file_path(path, "/proc/vgpu: %s", why);
	edits_mount(edits, path, "/usr/lib/vgpu", "refused", "ro");
}

static struct json_object *cdi_vgpu_edits(struct vgpud *vgpud,
					  const struct vgpu *vgpu)
{
	struct json_object *edits = json_object_new_object();
	struct error why;
	enum trust_container container = trust_judge(vgpud, vgpu, &why);
	char path[PATH_MAX];

	if (container == TRUST_REFUSED) {
		cdi_add_refusal(edits, why.text);
		return edits;
	}
	vgpud->mediator->path(vgpud, vgpu, path);
	if (vgpud->mediator->is_module) {
		edits_add_node(edits, path);
	} else {
		shelter_path(vgpud, vgpu, path);
		edits_mount(edits, path, PATHS_SYSTEM_DIR "/" VGPU_SOCKET_DIR,
			    vgpu->name, "ro");
	}
	if (device_cuda(vgpu->device))
		cdi_add_cuda(vgpud, edits, vgpu, container == TRUST_ISOLATED);
	return edits;
}

static void cdi_add_vgpu(struct vgpud *vgpud, struct json_object *spec,
			 const struct vgpu *vgpu)
{
	struct json_object *edits = cdi_vgpu_edits(vgpud, vgpu);
	struct uuid_text uuid = uuid_format(vgpu->uuid);

	edits_add_device(spec, uuid.text, edits);
	if (edits_allows_name(vgpu->name) && strcmp(vgpu->name, uuid.text) != 0)
		edits_add_device(spec, vgpu->name, json_object_get(edits));
}

static int cdi_add_common(struct vgpud *vgpud, struct json_object *spec)
{
	struct json_object *edits = json_object_new_object();
	char library[PATH_MAX], icd[PATH_MAX];
	int err = paths_sibling(library,
				VGPU_LIB_FROM_BIN "/libvgpu-opencl.so.1");

	json_object_object_add(spec, "containerEdits", edits);
	err = err ?: file_path(icd, "%s/container.icd", vgpud->runtime_dir);
	if (!err && access(icd, R_OK))
		err = file_replace(icd, CDI_ICD_LIBRARY "\n", false);
	if (err)
		return err;
	edits_mount(edits, library, CDI_ICD_LIBRARY, "", "ro");
	edits_mount(edits, icd, "/etc/OpenCL/vendors", "vgpu.icd", "ro");
	if (cdi_common_front(vgpud))
		cdi_add_front(edits, cdi_common_front(vgpud), false);
	if (cdi_common_driver(vgpud))
		cdi_add_driver(edits, cdi_common_driver(vgpud));
	return 0;
}

int cdi_list_edits(struct vgpud *vgpud, const struct vgpu *vgpu,
		   struct json_object **list)
{
	struct json_object *spec = json_object_new_object();
	int err = cdi_add_common(vgpud, spec);

	if (!err) {
		*list = json_object_new_array();
		json_object_array_add(
			*list, json_object_get(field_get(spec, "containerEdits",
							 json_type_object)));
		json_object_array_add(*list, cdi_vgpu_edits(vgpud, vgpu));
	}
	json_object_put(spec);
	return err;
}

static int cdi_write(struct vgpud *vgpud, const struct snapshot *snapshot,
		     const char *dir)
{
	struct json_object *spec = edits_new_spec();
	const struct vgpu *vgpu;
	char path[PATH_MAX];
	int err = file_path(path, "%s/" CDI_FILE, dir);

	snapshot_for_each(vgpu, snapshot)
		if (!vgpu->revoked)
			cdi_add_vgpu(vgpud, spec, vgpu);
	/* A spec must have a device. */
	if (field_get(spec, "devices", json_type_array)) {
		err = err ?: cdi_add_common(vgpud, spec);
		err = err ?: file_make_dir(dir, 0755);
		err = err ?: file_replace(path, field_print(spec), false);
	} else if (!err && unlink(path) && errno != ENOENT) {
		err = -errno;
	}
	json_object_put(spec);
	return err;
}

/* Only the host's own daemon writes where container engines look. */
static void cdi_choose_dir(struct vgpud *vgpud, char dir[PATH_MAX])
{
	if (*vgpud->config.cdi && !vgpud->is_private)
		file_path(dir, "%s", vgpud->config.cdi);
	else if (!strcmp(vgpud->runtime_dir, PATHS_SYSTEM_DIR))
		file_path(dir, CDI_SYSTEM_DIR);
	else
		file_path(dir, "%s/cdi", vgpud->runtime_dir);
}

int cdi_update(struct vgpud *vgpud, const struct snapshot *snapshot)
{
	char dir[PATH_MAX];
	int err;

	if (!strcmp(vgpud->config.cdi, "off")) {
		problem_clear(vgpud, "cdi", "");
		return 0;
	}
	cdi_choose_dir(vgpud, dir);
	err = cdi_write(vgpud, snapshot, dir);
	if (err)
		problem_set(
			vgpud, "cdi", "",
			"containers will not find the vGPUs: cannot write %s/" CDI_FILE
			": %s (set 'cdi' in [daemon] to another folder, or to off)",
			dir, strerror(-err));
	else
		problem_clear(vgpud, "cdi", "");
	return err;
}
