// SPDX-License-Identifier: MIT
/*
 * Whether a PCI function is in use. Unbinding a driver that is in use either
 * waits for ever or pulls the device from under its user, so we look first.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "daemon/vgpuctl/hardware/pci.h"

#define USAGE_NODES_MAX 256
#define USAGE_NVIDIA_MAJOR 195
#define USAGE_NVIDIA_MINOR "Device Minor:"

/* nftw() passes on no data of ours. */
static struct {
	struct node {
		dev_t number;
		mode_t type;
	} nodes[USAGE_NODES_MAX];
	size_t count;
	struct error *by;
} usage;

static void usage_add(dev_t number, mode_t type)
{
	if (usage.count < USAGE_NODES_MAX)
		usage.nodes[usage.count++] = (struct node){ number, type };
}

/* @path is a device's "dev" file in sysfs. */
static void usage_add_file(const char *path, mode_t type)
{
	char line[32], *end;
	unsigned long major;

	if (file_read_line(path, line, sizeof(line)))
		return;
	major = strtoul(line, &end, 10);
	if (*end == ':')
		usage_add(makedev(major, strtoul(end + 1, NULL, 10)), type);
}

static bool usage_is_kind(const char *folder, const char *kind)
{
	char path[PATH_MAX], real[PATH_MAX];

	return !file_path(path, "%s/subsystem", folder) &&
	       realpath(path, real) && !strcmp(basename(real), kind);
}

/* With multipath, an NVMe controller's disks lie elsewhere in sysfs. */
static void usage_add_shared_disks(const char *controller)
{
	char pattern[PATH_MAX];
	glob_t found = {};

	file_path(pattern, "/sys/class/nvme-subsystem/*/%s", controller);
	glob(pattern, 0, NULL, &found);
	if (found.gl_pathc) {
		*strrchr(found.gl_pathv[0], '/') = '\0';
		file_path(pattern, "%s/nvme*n*/dev", found.gl_pathv[0]);
		globfree(&found);
		found = (glob_t){};
		glob(pattern, 0, NULL, &found);
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		usage_add_file(found.gl_pathv[i], S_IFBLK);
	globfree(&found);
}

static bool usage_is_up(const char *folder)
{
	char path[PATH_MAX], flags[32];

	file_path(path, "%s/flags", folder);
	file_read_line(path, flags, sizeof(flags));
	return strtoul(flags, NULL, 0) & IFF_UP;
}

static int usage_visit(const char *folder, const struct stat *status, int type,
		       struct FTW *place)
{
	const char *name = folder + place->base;
	char path[PATH_MAX];

	if (type != FTW_D)
		return 0;
	if (usage_is_kind(folder, "mdev"))
		return error_set(usage.by, 1, "the mediated device %s", name);
	if (usage_is_kind(folder, "net") && usage_is_up(folder))
		return error_set(usage.by, 1, "the network interface %s", name);
	if (usage_is_kind(folder, "nvme"))
		usage_add_shared_disks(name);
	file_path(path, "%s/dev", folder);
	usage_add_file(path,
		       usage_is_kind(folder, "block") ? S_IFBLK : S_IFCHR);
	return 0;
}

/* NVIDIA's nodes and a VFIO group's are not under their function in sysfs. */
static void usage_add_distant(const char *address)
{
	char path[PATH_MAX], *text, *minor;
	size_t length;

	file_path(path, "/sys/class/vfio/%s/dev",
		  pci_link(address, "iommu_group").text);
	usage_add_file(path, S_IFCHR);
	file_path(path, "/proc/driver/nvidia/gpus/%s/information", address);
	if (file_read(path, 64 * KIB, &text, &length))
		return;
	minor = strstr(text, USAGE_NVIDIA_MINOR);
	if (minor)
		usage_add(makedev(USAGE_NVIDIA_MAJOR,
				  strtoul(minor + strlen(USAGE_NVIDIA_MINOR),
					  NULL, 10)),
			  S_IFCHR);
	free(text);
}

/* A disk that is mounted, swapped to or part of another cannot be had alone. */
static bool usage_disk_is_claimed(dev_t number)
{
	char path[PATH_MAX], real[PATH_MAX];
	int fd;

	file_path(path, "/sys/dev/block/%u:%u", major(number), minor(number));
	if (!realpath(path, real))
		return false;
	file_path(path, "/dev/%s", basename(real));
	fd = open(path, O_RDONLY | O_EXCL | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 && errno == EBUSY)
		return error_set(usage.by, true, "what is on %s", path);
	if (fd >= 0)
		close(fd);
	return false;
}

static bool usage_is_ours(const struct stat *status)
{
	for (size_t i = 0; i < usage.count; i++)
		if (usage.nodes[i].number == status->st_rdev &&
		    usage.nodes[i].type == (status->st_mode & S_IFMT))
			return true;
	return false;
}

/* The name is asked first: a stat() on a dead network file would hang. */
static bool usage_is_held_at(const char *descriptor)
{
	long pid = strtol(descriptor + strlen("/proc/"), NULL, 10);
	char path[PATH_MAX], target[PATH_MAX] = "", name[64];
	struct stat status;

	if (readlink(descriptor, target, PATH_MAX - 1) < 0 ||
	    !strstr(target, "/dev/") || stat(descriptor, &status) ||
	    !usage_is_ours(&status) || pid == getpid())
		return false;
	file_path(path, "/proc/%ld/comm", pid);
	file_read_line(path, name, sizeof(name));
	return error_set(usage.by, true, "%s (process %ld), through %s", name,
			 pid, target);
}

static bool usage_is_held(void)
{
	glob_t found = {};
	bool held = false;

	if (usage.count)
		glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; !held && i < found.gl_pathc; i++)
		held = usage_is_held_at(found.gl_pathv[i]);
	globfree(&found);
	return held;
}

bool pci_in_use(const char *address, struct error *by)
{
	char path[PATH_MAX], folder[PATH_MAX];

	usage.count = 0;
	usage.by = by;
	file_path(path, PCI_DEVICES "/%s", address);
	if (!realpath(path, folder))
		return false;
	if (nftw(folder, usage_visit, 16, FTW_PHYS) > 0)
		return true;
	usage_add_distant(address);
	for (size_t i = 0; i < usage.count; i++)
		if (usage.nodes[i].type == S_IFBLK &&
		    usage_disk_is_claimed(usage.nodes[i].number))
			return true;
	return usage_is_held();
}
