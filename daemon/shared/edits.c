// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <string.h>

#include "daemon/shared/edits.h"
#include "libvgpu/base/paths.h"

#define EDITS_VERSION "0.5.0" /* the newest that podman 4.3 reads */
#define EDITS_KIND "vgpu.io/gpu"
#define EDITS_HOOK "vgpu-container-hook"

static void edits_append(struct json_object *to, const char *key,
			 struct json_object *item)
{
	struct json_object *list = field_get(to, key, json_type_array);

	if (!list) {
		list = json_object_new_array();
		json_object_object_add(to, key, list);
	}
	json_object_array_add(list, item);
}

static void edits_append_text(struct json_object *to, const char *key,
			      const char *text)
{
	edits_append(to, key, json_object_new_string(text));
}

struct json_object *edits_new_spec(void)
{
	struct json_object *spec = json_object_new_object();

	field_add_string(spec, "cdiVersion", EDITS_VERSION);
	field_add_string(spec, "kind", EDITS_KIND);
	return spec;
}

bool edits_allows_name(const char *name)
{
	return *name && isalnum(name[strlen(name) - 1]);
}

void edits_add_device(struct json_object *spec, const char *name,
		      struct json_object *edits)
{
	struct json_object *device = json_object_new_object();

	field_add_string(device, "name", name);
	json_object_object_add(device, "containerEdits", edits);
	edits_append(spec, "devices", device);
}

void edits_mount(struct json_object *edits, const char *source, const char *dir,
		 const char *name, const char *access)
{
	const char *options[] = { access, "nosuid", "nodev", "bind" };
	struct json_object *mount = json_object_new_object();
	char path[PATH_MAX];

	file_path(path, "%s%s%s", dir, *name ? "/" : "", name);
	field_add_string(mount, "hostPath", source);
	field_add_string(mount, "containerPath", path);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		edits_append_text(mount, "options", options[i]);
	edits_append(edits, "mounts", mount);
}

void edits_add_library(const char *name, const char *path, void *edits)
{
	edits_mount(edits, path, EDITS_DEBIAN_LIBS, name, "ro");
	edits_mount(edits, path, EDITS_RED_HAT_LIBS, name, "ro");
}

void edits_add_node(struct json_object *edits, const char *path)
{
	struct json_object *node = json_object_new_object();

	field_add_string(node, "path", path);
	field_add_string(node, "permissions", "rw");
	edits_append(edits, "deviceNodes", node);
}

void edits_add_setting(struct json_object *edits, const char *setting)
{
	edits_append_text(edits, "env", setting);
}

void edits_add_hook(struct json_object *edits, const char *option)
{
	struct json_object *hook;
	char program[PATH_MAX];

	if (paths_sibling(program, VGPU_LIB_FROM_BIN "/vgpu/" EDITS_HOOK))
		return;
	hook = json_object_new_object();
	field_add_string(hook, "hookName", "createContainer");
	field_add_string(hook, "path", program);
	edits_append_text(hook, "args", EDITS_HOOK);
	if (option)
		edits_append_text(hook, "args", option);
	edits_append(edits, "hooks", hook);
}

void edits_prefer_libcuda(struct json_object *edits)
{
	edits_add_hook(edits, NULL);
	/* CUDA images ask NVIDIA's runtime for every card, and its libcuda. */
	edits_add_setting(edits, "NVIDIA_VISIBLE_DEVICES=void");
	/* Triton links to libcuda, and would look only in the loader's cache. */
	edits_add_setting(edits, "TRITON_LIBCUDA_PATH=" EDITS_DEBIAN_LIBS);
}
