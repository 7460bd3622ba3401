// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/vgpud/pod.h"
#include "daemon/vgpud/state/store.h"
#include "libvgpu/control/owner.h"

#define POD_FOLDER "%s/pods"

struct entry {
	struct list node;
	uuid_t vgpu;
	char text[OWNER_POD_SIZE]; /* with a NUL for its slash */
};

static struct list entries;

static int pod_add(const uuid_t vgpu, const char *text)
{
	struct entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return -ENOMEM;
	uuid_copy(entry->vgpu, vgpu);
	snprintf(entry->text, sizeof(entry->text), "%s", text);
	*strchrnul(entry->text, '/') = '\0';
	list_add_tail(&entry->node, &entries);
	return 0;
}

/* The first use takes over what an earlier daemon has left. */
static struct list *pod_entries(void)
{
	char pattern[PATH_MAX], text[OWNER_POD_SIZE];
	glob_t files;
	uuid_t vgpu;

	if (entries.next)
		return &entries;
	list_init(&entries);
	file_path(pattern, POD_FOLDER "/*", vgpud.runtime_dir);
	if (glob(pattern, 0, NULL, &files))
		return &entries;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		file_read_line(files.gl_pathv[i], text, sizeof(text));
		if (owner_is_pod(text) &&
		    !uuid_parse(basename(files.gl_pathv[i]), vgpu))
			pod_add(vgpu, text);
	}
	globfree(&files);
	return &entries;
}

static struct entry *pod_find(const uuid_t vgpu)
{
	struct list *head = pod_entries();
	struct entry *entry;

	list_for_each(entry, head, node)
		if (!uuid_compare(entry->vgpu, vgpu))
			return entry;
	return NULL;
}

static void pod_forget(struct entry *entry)
{
	char path[PATH_MAX];

	file_path(path, POD_FOLDER "/%s", vgpud.runtime_dir,
		  UUID_TEXT(entry->vgpu));
	unlink(path);
	list_del(&entry->node);
	free(entry);
}

int pod_assign(const uuid_t vgpu, const char *text)
{
	struct entry *old = pod_find(vgpu);
	char path[PATH_MAX];
	int err;

	if (old)
		pod_forget(old);
	if (!text)
		return 0;
	file_path(path, POD_FOLDER, vgpud.runtime_dir);
	err = file_make_dir(path, 0755);
	file_path(path, POD_FOLDER "/%s", vgpud.runtime_dir, UUID_TEXT(vgpu));
	err = err ?: file_replace(path, text, false);
	return err ?: pod_add(vgpu, text);
}

struct pod pod_of(const uuid_t vgpu)
{
	const struct entry *entry = pod_find(vgpu);

	return entry ? (struct pod){ entry->text,
				     strchr(entry->text, '\0') + 1 } :
		       (struct pod){ 0 };
}

void pod_follow(const struct roster *roster)
{
	struct list *head = pod_entries();
	struct entry *entry, *ahead;

	list_for_each_safe(entry, ahead, head, node)
		if (!roster_find_uuid(roster, entry->vgpu) &&
		    !store_find_missing(roster, UUID_TEXT(entry->vgpu)))
			pod_forget(entry);
}
