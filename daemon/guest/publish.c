// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/guest/front.h"
#include "daemon/guest/names.h"
#include "daemon/guest/publish.h"
#include "libvgpu/base/file.h"

/* It comes first, so it wins over forwarded CUDA and any other version. */
#define PUBLISH_LOADER_DIR "/etc/ld.so.conf.d"
#define PUBLISH_LOADER_FILE PUBLISH_LOADER_DIR "/00-vgpu-guest.conf"

static int publish_fail(struct error *error, int err, const char *path)
{
	return err ? error_set(error, err, "cannot change %s: %s", path,
			       strerror(-err)) :
		     0;
}

static int publish_run_ldconfig(const struct store *store, struct error *error)
{
	char *argv[] = { "/sbin/ldconfig", "-X", *store->root ? "-r" : NULL,
			 (char *)store->root, NULL };
	int status;
	pid_t child;

	if (store->is_shared ||
	    (!posix_spawn(&child, argv[0], NULL, NULL, argv, environ) &&
	     waitpid(child, &status, 0) == child && !status))
		return 0;
	return error_set(error, -EIO,
			 "cannot update the loader's cache: ldconfig failed");
}

static int publish_unlink_kind(const struct store *store,
			       const struct names_kind *kind,
			       bool only_dangling, struct error *error)
{
	char pattern[PATH_MAX];
	glob_t found = {};
	int err = 0;

	file_path(pattern, "%s%s%s", store->root, kind->prefix, kind->pattern);
	/* Without NOCHECK, a plain name is not found if its link dangles. */
	glob(pattern, GLOB_NOCHECK, NULL, &found);
	for (size_t i = 0; !err && i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		char target[PATH_MAX] = "", inside[PATH_MAX];

		if (readlink(path, target, sizeof(target) - 1) < 0 ||
		    fnmatch(STORE_DIR "/*", target, 0))
			continue;
		file_path(inside, "%s%s", store->root, target);
		if (!only_dangling || access(inside, F_OK))
			err = publish_fail(error, file_remove(path), path);
	}
	globfree(&found);
	return err;
}

/* Vulkan reads both folders, and would list the card twice. */
static bool publish_has_twin(const struct store *store, const char *name)
{
	char path[PATH_MAX];

	return !strncmp(name, "etc/", strlen("etc/")) &&
	       !file_path(path, "%s/usr/share/%s", store->root,
			  name + strlen("etc/")) &&
	       !access(path, F_OK);
}

static int publish_link(const struct store *store, const char *prefix,
			const char *name, struct error *error)
{
	char path[PATH_MAX], target[PATH_MAX];
	int err = file_path(path, "%s%s%s", store->root, prefix, name);

	file_path(target, "%s/%s", front_folder(name), name);
	err = err ?: file_make_dir(strndupa(path, basename(path) - path), 0755);
	if (!err && symlink(target, path) && errno != EEXIST)
		err = -errno;
	return publish_fail(error, err, path);
}

static int publish_link_kind(const struct store *store,
			     const struct names_kind *kind, struct error *error)
{
	size_t skip = strlen(store->root) + strlen(STORE_CURRENT "/");
	char pattern[PATH_MAX];
	glob_t found = {};
	int err = 0;

	file_path(pattern, "%s" STORE_CURRENT "/%s", store->root,
		  kind->pattern);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; !err && i < found.gl_pathc; i++)
		if (!publish_has_twin(store, found.gl_pathv[i] + skip))
			err = publish_link(store, kind->prefix,
					   found.gl_pathv[i] + skip, error);
	globfree(&found);
	return err;
}

static int publish_links(const struct store *store, bool is_on,
			 struct error *error)
{
	int err = 0;

	for (const struct names_kind *kind = names_kinds; !err && kind->pattern;
	     kind++) {
		if (!kind->prefix)
			continue;
		err = publish_unlink_kind(store, kind, is_on, error);
		if (!err && is_on)
			err = publish_link_kind(store, kind, error);
	}
	return err;
}

int publish_all(const struct store *store, struct error *error)
{
	char path[PATH_MAX];
	int err = file_path(path, "%s" PUBLISH_LOADER_DIR, store->root);

	err = err ?: file_make_dir(path, 0755);
	err = err ?: file_path(path, "%s" PUBLISH_LOADER_FILE, store->root);
	if (!err && access(path, F_OK))
		err = file_replace(
			path, FRONT_DIR "/lib\n" STORE_CURRENT "/lib\n", true);
	err = publish_fail(error, err, path);
	err = err ?: publish_run_ldconfig(store, error);
	return err ?: publish_links(store, true, error);
}

int publish_withdraw(const struct store *store, struct error *error)
{
	char path[PATH_MAX];
	int err = file_path(path, "%s" PUBLISH_LOADER_FILE, store->root);

	err = publish_fail(error, err ?: file_remove(path), path);
	err = err ?: publish_run_ldconfig(store, error);
	return err ?: publish_links(store, false, error);
}
