// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "daemon/guest/cdi.h"
#include "daemon/guest/front.h"
#include "daemon/shared/edits.h"
#include "libvgpu/base/file.h"

#define CDI_DIR "/run/cdi"
#define CDI_FILE CDI_DIR "/vgpu.io-guest.json"
#define CDI_ANY_VGPU "all"

static void cdi_add_file(struct json_object *edits, const char *name)
{
	char path[PATH_MAX];

	if (!strcmp(name, FRONT_NVML))
		edits_add_library(LIBRARY_VENDOR_NVML, FRONT_VENDOR_NVML,
				  edits);
	else if (!strcmp(name, FRONT_SMI))
		edits_mount(edits, STORE_CURRENT "/" FRONT_SMI,
			    PATHS_CONTAINER_SMI, "", "ro");
	file_path(path, "%s/%s", front_folder(name), name);
	if (!strncmp(name, "lib/", strlen("lib/")))
		edits_add_library(basename(name), path, edits);
	else if (!strncmp(name, "bin/", strlen("bin/")))
		edits_mount(edits, path, "/usr", name, "ro");
	else
		edits_mount(edits, path, "", name, "ro");
}

static struct json_object *cdi_edits(const struct source *source)
{
	struct json_object *edits = json_object_new_object();
	char card[PATH_MAX];

	file_path(card, "/dev/nvidia%u", source->card.minor);
	edits_add_node(edits, "/dev/nvidiactl");
	edits_add_node(edits, card);
	edits_add_node(edits, "/dev/nvidia-uvm");
	edits_add_node(edits, "/dev/" VGPU_MONITOR_NODE);
	for (uint32_t i = 0; i < source->count; i++)
		cdi_add_file(edits, source->files[i]->name);
	edits_prefer_libcuda(edits);
	return edits;
}

/* Engines watch the folder, and read every spec again at each change. */
static int cdi_replace(const char *path, const char *text)
{
	char *old = NULL;
	size_t length;
	bool is_same = !file_read(path, strlen(text), &old, &length) &&
		       !strcmp(old, text);

	free(old);
	return is_same ? 0 : file_replace(path, text, false);
}

int cdi_write(const struct store *store, const struct source *source,
	      struct error *error)
{
	struct json_object *spec = edits_new_spec(), *edits = cdi_edits(source);
	const char *name = source->info.name;
	char path[PATH_MAX];
	int err = file_path(path, "%s" CDI_DIR, store->root);

	edits_add_device(spec, CDI_ANY_VGPU, edits);
	if (edits_allows_name(name) && strcmp(name, CDI_ANY_VGPU) != 0)
		edits_add_device(spec, name, json_object_get(edits));
	err = err ?: file_make_dir(path, 0755);
	err = err ?: file_path(path, "%s" CDI_FILE, store->root);
	err = err ?: cdi_replace(path, field_print(spec));
	json_object_put(spec);
	if (!err)
		return 0;
	return error_set(
		error, err,
		"containers will not find the vGPU: cannot write %s: %s", path,
		strerror(-err));
}

int cdi_remove(const struct store *store, struct error *error)
{
	char path[PATH_MAX];
	int err = file_path(path, "%s" CDI_FILE, store->root);

	err = err ?: file_remove(path);
	return err ? error_set(error, err, "cannot remove %s: %s", path,
			       strerror(-err)) :
		     0;
}
