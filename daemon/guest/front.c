// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/guest/front.h"

static const struct front_file {
	const char *name;
	const char *behind; /* in the store */
} front_files[] = {
	{ FRONT_NVML, FRONT_NVML },
	{ "lib/libnvidia-ml.so", FRONT_NVML },
	{ FRONT_SMI, FRONT_SMI },
};

const char *front_folder(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(front_files); i++)
		if (!strcmp(name, front_files[i].name))
			return FRONT_DIR;
	return STORE_CURRENT;
}

/* A link that is right stays, so that no program misses it. */
static int front_link(const struct store *store, const char *link,
		      const char *target, const char *behind,
		      struct error *error)
{
	char path[PATH_MAX], old[PATH_MAX] = "";
	bool is_wanted;
	int err;

	file_path(path, "%s" STORE_CURRENT "/%s", store->root, behind);
	is_wanted = !access(path, F_OK);
	file_path(path, "%s%s", store->root, link);
	if (is_wanted && readlink(path, old, sizeof(old) - 1) > 0 &&
	    !strcmp(old, target))
		return 0;
	err = file_remove(path);
	if (!err && is_wanted)
		err = file_make_dir(strndupa(path, basename(path) - path),
				    0755);
	if (!err && is_wanted && symlink(target, path))
		err = -errno;
	return err ? error_set(error, err, "cannot change %s: %s", path,
			       strerror(-err)) :
		     0;
}

static int front_add(const struct store *store, const struct front_file *file,
		     struct error *error)
{
	char name[PATH_MAX], ours[PATH_MAX];
	int err;

	file_path(name, VGPU_LIB_FROM_BIN "/vgpu/cuda/%s",
		  basename(file->behind));
	err = paths_sibling(ours, name);
	if (err)
		return error_set(
			error, err,
			"cannot use %s: %s (install vgpu-client again)", ours,
			strerror(-err));
	file_path(name, FRONT_DIR "/%s", file->name);
	return front_link(store, name, ours, file->behind, error);
}

int front_update(const struct store *store, struct error *error)
{
	int err = front_link(store, FRONT_VENDOR_NVML,
			     "../../../nvidia/" FRONT_NVML, FRONT_NVML, error);

	for (size_t i = 0; !err && i < ARRAY_SIZE(front_files); i++)
		err = front_add(store, &front_files[i], error);
	return err;
}
