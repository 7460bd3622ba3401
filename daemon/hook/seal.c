// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <unistd.h>

#include "daemon/hook/seal.h"

/* A mount for each vGPU on an NVIDIA card: LINEAGE_MOUNTS */
#define SEAL_BRANDS "/usr/lib/vgpu/brands/*"
#define SEAL_NODES "/dev?(/|/nvidia*|/dri|/dri/*)"

/* How many entries of @list have a @key that fits @pattern. */
static size_t seal_count(struct json_object *list, const char *key,
			 const char *pattern)
{
	size_t count = 0;

	for (size_t i = 0; list && i < json_object_array_length(list); i++)
		count += !fnmatch(
			pattern,
			field_string(json_object_array_get_idx(list, i), key) ?:
				"",
			FNM_EXTMATCH);
	return count;
}

/* Engines leave /proc/driver writable, and root could set the driver's registry. */
static int seal_proc(int root)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY,
				.resolve = RESOLVE_IN_ROOT |
					   RESOLVE_NO_SYMLINKS };
	int proc = (int)syscall(SYS_openat2, root, "/proc", &how, sizeof(how));
	struct statfs kind;

	if (proc < 0 || fstatfs(proc, &kind) || fchdir(proc))
		return -1;
	if (kind.f_type != PROC_SUPER_MAGIC || access("driver", F_OK))
		return 0;
	return mount("driver", "driver", NULL, MS_BIND | MS_REC, NULL) ?:
		       mount(NULL, "driver", NULL,
			     MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID |
				     MS_NODEV | MS_NOEXEC,
			     NULL);
}

/* crun drops what a hook prints. */
static void seal_refuse(const char *why)
{
	warnx("%s", why);
	syslog(LOG_ERR, "%s", why);
}

int seal_container(const struct json_object *config, int root)
{
	struct json_object *mounts =
		field_get(config, "mounts", json_type_array);
	struct json_object *system =
		field_get(config, "linux", json_type_object);
	struct json_object *devices =
		field_get(system, "devices", json_type_array);
	struct json_object *namespaces =
		field_get(system, "namespaces", json_type_array);

	if (seal_count(mounts, "destination", SEAL_BRANDS) > 1)
		seal_refuse(
			"an isolated container can have only one vGPU on NVIDIA's cards (give it a larger one, or have an operator mark them all as trusted)");
	else if (seal_count(devices, "path", SEAL_NODES) ||
		 seal_count(mounts, "source", SEAL_NODES))
		seal_refuse(
			"this container is to be isolated, but is given a card's nodes, as by --privileged (leave that out, or have an operator mark its vGPU as trusted)");
	else if (!seal_count(namespaces, "type", "pid"))
		seal_refuse(
			"this container is to be isolated, but could reach the host's processes, as by --pid=host (leave that out, or have an operator mark its vGPU as trusted)");
	else if (seal_proc(root))
		warn("cannot make /proc/driver read-only in an isolated container");
	else
		return EXIT_SUCCESS;
	return EXIT_FAILURE;
}
