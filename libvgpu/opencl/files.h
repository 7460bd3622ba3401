/* SPDX-License-Identifier: MIT */
/* Finding and reading the files that a build includes. */
#ifndef ICD_FILES_H
#define ICD_FILES_H

#include "libvgpu/opencl/include.h"
#include "libvgpu/opencl/text.h"

struct file {
	struct file *older;
	char *path; /* as it was found */
	char *identity; /* its real path, or a header's name */
	struct text content;
	unsigned int number;
	size_t later_folders; /* the offset of those that #include_next tries */
	bool may_be_once; /* it has that #pragma */
	bool once; /* and under no condition */
	char *guard; /* the macro that guards all of it */

	/* The rest is include.c's. */
	unsigned int open; /* how often it is being expanded now */
	unsigned int insertions;
	bool guard_is_shared; /* something else may define it */
	/* Once a guarded file is in, it need not be again under that branch. */
	bool is_in;
	unsigned int branch;
};

struct files {
	const struct include_header *headers;
	size_t header_count;
	struct text folders; /* each with a NUL after it */
	struct file *newest;
	int error;
};

const char *file_source(const struct file *file);
/*
 * @name starts with a name in quotes or brackets, which the file @from has, or
 * the program if that is NULL. @next is for #include_next.
 */
struct file *files_find(struct files *files, const char *name,
			const struct file *from, bool next);
void files_uninit(struct files *files);

#endif
