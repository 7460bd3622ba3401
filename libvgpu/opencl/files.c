// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/opencl/files.h"
#include "libvgpu/opencl/lines.h"
#include "libvgpu/opencl/operand.h"

/* A guard is #ifndef NAME and #define NAME, and then nothing outside them. */
static void file_find_guard(struct file *file, const char *source)
{
	unsigned int seen = 0;
	bool guarded = true;
	struct lines lines;
	int depth = 0;

	lines_init(&lines, source);
	while (lines_next(&lines)) {
		const char *name =
			lines_directive(&lines, seen ? "define" : "ifndef");

		if (lines_is_blank(&lines))
			continue;
		file->may_be_once |= lines_is_once(&lines);
		file->once |= !depth && lines_is_once(&lines);
		if (!seen && name)
			file->guard = strdup(name);
		else if (seen == 1 && name && file->guard)
			guarded &= macro_word_length(name) ==
					   strlen(file->guard) &&
				   !strncmp(name, file->guard,
					    strlen(file->guard));
		else if (seen < 2 || !depth ||
			 (depth == 1 && lines_switches_branch(&lines)))
			guarded = false;
		depth += lines_opens_branch(&lines);
		depth -= !!lines_directive(&lines, "endif");
		seen++;
	}
	lines_uninit(&lines);
	if (!guarded) {
		free(file->guard);
		file->guard = NULL;
	}
}

const char *file_source(const struct file *file)
{
	return lines_skip_mark(file->content.data ?: "");
}

static void file_free(struct file *file)
{
	free(file->path);
	free(file->identity);
	free(file->content.data);
	free(file->guard);
	free(file);
}

static bool file_read(const char *path, struct text *content)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char chunk[16384];
	struct stat info;
	ssize_t bytes = -1;

	if (fd < 0)
		return false;
	if (!fstat(fd, &info) && S_ISREG(info.st_mode))
		while (!content->error &&
		       (bytes = read(fd, chunk, sizeof(chunk))) > 0)
			text_add(content, chunk, bytes);
	close(fd);
	return bytes >= 0;
}

/* @source is NULL for a file that is to be read. */
static struct file *files_load(struct files *files, const char *path,
			       const char *identity, const char *source)
{
	struct file *file;

	for (file = files->newest; file; file = file->older)
		if (!strcmp(file->identity, identity))
			return file;
	file = calloc(1, sizeof(*file));
	if (!file) {
		files->error = -ENOMEM;
		return NULL;
	}
	file->content.limit = INCLUDE_BYTES_MAX;
	file->path = strdup(path);
	file->identity = strdup(identity);
	if (source)
		text_add_string(&file->content, source);
	if (!file->path || !file->identity)
		file->content.error = -ENOMEM;
	if ((!source && !file_read(path, &file->content)) ||
	    file->content.error) {
		files->error = files->error ?: file->content.error;
		file_free(file);
		return NULL;
	}
	file_find_guard(file, file_source(file));
	file->number = files->newest ? files->newest->number + 1 : 0;
	file->older = files->newest;
	files->newest = file;
	return file;
}

static struct file *files_try(struct files *files, const char *folder,
			      size_t folder_length, const char *name)
{
	char path[PATH_MAX], real[PATH_MAX];

	if (name[0] == '/')
		folder_length = 0;
	if (snprintf(path, sizeof(path), "%.*s%s%s", (int)folder_length, folder,
		     folder_length ? "/" : "", name) >= (int)sizeof(path))
		return NULL;
	for (size_t i = 0; i < files->header_count; i++)
		if (!strcmp(files->headers[i].name, path))
			return files_load(files, path, path,
					  files->headers[i].source);
	for (struct file *file = files->newest; file; file = file->older)
		if (!strcmp(file->path, path))
			return file;
	return realpath(path, real) ? files_load(files, path, real, NULL) :
				      NULL;
}

static struct file *files_try_folders(struct files *files, size_t at,
				      const char *name)
{
	while (at < files->folders.bytes) {
		const char *folder = files->folders.data + at;
		struct file *file =
			files_try(files, folder, strlen(folder), name);

		at += strlen(folder) + 1;
		if (file) {
			file->later_folders = at;
			return file;
		}
	}
	return NULL;
}

static struct file *files_search(struct files *files, const char *name,
				 const struct file *beside)
{
	const char *slash = beside ? strrchr(beside->path, '/') : NULL;
	struct file *file = NULL;

	if (slash)
		file = files_try(files, beside->path, slash - beside->path,
				 name);
	return file				     ?:
		       files_try(files, "", 0, name) ?:
		       files_try_folders(files, 0, name);
}

struct file *files_find(struct files *files, const char *name,
			const struct file *from, bool next)
{
	size_t length = operand_name_length(name);
	char bare[PATH_MAX];

	if (length < 3 || length > sizeof(bare))
		return NULL;
	snprintf(bare, sizeof(bare), "%.*s", (int)length - 2, name + 1);
	if (next && from)
		return files_try_folders(files, from->later_folders, bare);
	return files_search(files, bare, *name == '"' ? from : NULL);
}

void files_uninit(struct files *files)
{
	while (files->newest) {
		struct file *file = files->newest;

		files->newest = file->older;
		file_free(file);
	}
	free(files->folders.data);
}
