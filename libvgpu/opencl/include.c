// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/opencl/include.h"
#include "libvgpu/opencl/lines.h"
#include "libvgpu/opencl/options.h"

#define INCLUDE_DEPTH_MAX 200
#define INCLUDE_BRANCHES_MAX 256
/* A file with no guard may include itself, under conditions that end that. */
#define INCLUDE_REENTRIES_MAX 2
#define INCLUDE_BOM "\xef\xbb\xbf"

struct file {
	struct file *older;
	char *path; /* as it was found */
	char *identity; /* its real path, or a header's name */
	struct text content;
	unsigned int number;
	unsigned int open; /* how often it is being expanded now */

	bool once; /* by #pragma */
	char *guard; /* the macro that guards all of it */
	/* Once a guarded file is in, it need not be again under that branch. */
	bool is_in;
	unsigned int branch;
};

struct flattener {
	const struct include_header *headers;
	size_t header_count;
	struct text output, folders;
	struct macros macros;
	struct file *files;
	unsigned int nesting;
	/* The branches of #if that enclose the current line, each a new number. */
	unsigned int branches[INCLUDE_BRANCHES_MAX], last_branch;
	size_t depth;
};

static bool include_opens_branch(const struct lines *lines)
{
	return lines_directive(lines, "if") ||
	       lines_directive(lines, "ifdef") ||
	       lines_directive(lines, "ifndef");
}

static bool include_switches_branch(const struct lines *lines)
{
	return lines_directive(lines, "else") || lines_directive(lines, "elif");
}

static bool include_is_once(const struct lines *lines)
{
	return !strcmp(lines_directive(lines, "pragma") ?: "", "once");
}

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
		file->once |= include_is_once(&lines);
		if (!seen && name)
			file->guard = strdup(name);
		else if (seen == 1 && name && file->guard)
			guarded &= macro_word_length(name) ==
					   strlen(file->guard) &&
				   !strncmp(name, file->guard,
					    strlen(file->guard));
		else if (seen < 2 || !depth ||
			 (depth == 1 && include_switches_branch(&lines)))
			guarded = false;
		depth += include_opens_branch(&lines);
		depth -= !!lines_directive(&lines, "endif");
		seen++;
	}
	lines_uninit(&lines);
	if (!guarded) {
		free(file->guard);
		file->guard = NULL;
	}
}

static const char *file_source(const struct file *file)
{
	const char *source = file->content.data ?: "";

	return source + (strncmp(source, INCLUDE_BOM, 3) ? 0 : 3);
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
static struct file *include_load(struct flattener *flat, const char *path,
				 const char *identity, const char *source)
{
	struct file *file;

	for (file = flat->files; file; file = file->older)
		if (!strcmp(file->identity, identity))
			return file;
	file = calloc(1, sizeof(*file));
	if (!file) {
		flat->output.error = -ENOMEM;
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
		flat->output.error = flat->output.error ?: file->content.error;
		file_free(file);
		return NULL;
	}
	file_find_guard(file, file_source(file));
	file->number = flat->files ? flat->files->number + 1 : 0;
	file->older = flat->files;
	flat->files = file;
	return file;
}

static struct file *include_try(struct flattener *flat, const char *folder,
				size_t folder_length, const char *name)
{
	char path[PATH_MAX], real[PATH_MAX];

	if (name[0] == '/')
		folder_length = 0;
	if (snprintf(path, sizeof(path), "%.*s%s%s", (int)folder_length, folder,
		     folder_length ? "/" : "", name) >= (int)sizeof(path))
		return NULL;
	for (size_t i = 0; i < flat->header_count; i++)
		if (!strcmp(flat->headers[i].name, path))
			return include_load(flat, path, path,
					    flat->headers[i].source);
	return realpath(path, real) ? include_load(flat, path, real, NULL) :
				      NULL;
}

static struct file *include_search(struct flattener *flat, const char *name,
				   const struct file *beside)
{
	const char *slash = beside ? strrchr(beside->path, '/') : NULL;
	struct file *file = NULL;

	if (slash)
		file = include_try(flat, beside->path, slash - beside->path,
				   name);
	for (size_t i = 0; !file && i < flat->header_count; i++)
		if (!strcmp(flat->headers[i].name, name))
			file = include_try(flat, "", 0, name);
	for (size_t at = 0; !file && at < flat->folders.bytes;) {
		const char *folder = flat->folders.data + at;

		file = include_try(flat, folder, strlen(folder), name);
		at += strlen(folder) + 1;
	}
	return file ?: include_try(flat, "", 0, name);
}

static struct file *include_resolve(struct flattener *flat, const char *operand,
				    const struct file *from)
{
	struct text name = { .limit = PATH_MAX };
	struct file *file = NULL;
	char *end = NULL;

	if (*operand == '"' || *operand == '<')
		text_add_string(&name, operand);
	else
		macros_expand(&flat->macros, operand, &name);
	if (!name.error && name.bytes && strchr("\"<", name.data[0]))
		end = strchr(name.data + 1, name.data[0] == '<' ? '>' : '"');
	if (end) {
		from = *end == '"' ? from : NULL;
		*end = '\0';
		file = include_search(flat, name.data + 1, from);
	}
	free(name.data);
	return file;
}

static unsigned int *include_branch(struct flattener *flat, size_t depth)
{
	return &flat->branches[MIN(depth, INCLUDE_BRANCHES_MAX - 1)];
}

static bool include_is_needless(struct flattener *flat, const struct file *file)
{
	if (!file->guard && !file->once)
		return false;
	for (size_t i = 0; file->is_in && i <= flat->depth; i++)
		if (*include_branch(flat, i) == file->branch)
			return flat->depth < INCLUDE_BRANCHES_MAX - 1;
	return file->open;
}

static void include_mark_line(struct flattener *flat, unsigned int number,
			      const struct file *file)
{
	const char *path = file ? file->path : "<source>";

	text_printf(&flat->output, "\n#line %u \"", number);
	for (; *path; path++)
		text_add(&flat->output, strchr("\"\\\n\r", *path) ? "?" : path,
			 1);
	text_add_string(&flat->output, "\"\n");
}

static void include_expand(struct flattener *flat, const char *source,
			   const struct file *file);

static void include_insert(struct flattener *flat, struct file *file)
{
	file->is_in = true;
	file->branch = *include_branch(flat, flat->depth);
	if (file->once)
		text_printf(&flat->output,
			    "#ifndef VGPU_ONCE_%u\n#define VGPU_ONCE_%u",
			    file->number, file->number);
	include_mark_line(flat, 1, file);
	file->open++;
	flat->nesting++;
	include_expand(flat, file_source(file), file);
	flat->nesting--;
	file->open--;
	text_add_string(&flat->output, file->once ? "\n\n#endif" : "\n");
}

static void include_replace(struct flattener *flat, struct file *file)
{
	if (include_is_needless(flat, file))
		return;
	if (file->open > INCLUDE_REENTRIES_MAX ||
	    flat->nesting == INCLUDE_DEPTH_MAX)
		text_add_string(&flat->output,
				"#error #include nested too deeply");
	else
		include_insert(flat, file);
}

/* @guard_depth: that of the branch which only guards the file, or 0. */
static void include_follow(struct flattener *flat, const struct lines *lines,
			   size_t guard_depth)
{
	const char *definition = lines_directive(lines, "define");
	const char *undefined = lines_directive(lines, "undef");

	if (include_opens_branch(lines) && ++flat->depth == guard_depth)
		*include_branch(flat, flat->depth) =
			*include_branch(flat, flat->depth - 1);
	else if (include_opens_branch(lines) || include_switches_branch(lines))
		*include_branch(flat, flat->depth) = ++flat->last_branch;
	else if (lines_directive(lines, "endif") && flat->depth)
		flat->depth--;
	else if (definition && macros_define(&flat->macros, definition))
		flat->output.error = -ENOMEM;
	for (struct file *file = flat->files; undefined && file;
	     file = file->older)
		if (file->guard && !strcmp(file->guard, undefined))
			file->is_in = false;
}

static void include_expand(struct flattener *flat, const char *source,
			   const struct file *file)
{
	size_t guard_depth = file && file->guard ? flat->depth + 1 : 0;
	bool displaced = false;
	struct lines lines;

	lines_init(&lines, source);
	while (!flat->output.error && lines_next(&lines)) {
		const char *operand = lines_directive(&lines, "include");
		struct file *found =
			operand ? include_resolve(flat, operand, file) : NULL;

		include_follow(flat, &lines, guard_depth);
		if (found)
			include_replace(flat, found);
		else if (file && include_is_once(&lines))
			text_add_string(&flat->output, "\n");
		else
			text_add(&flat->output, lines.start,
				 lines.end - lines.start);
		/* A #line in a branch that is not taken has no effect. */
		displaced |= !!found;
		if (found || (displaced && (include_switches_branch(&lines) ||
					    lines_directive(&lines, "endif"))))
			include_mark_line(flat, lines.next_number, file);
	}
	flat->output.error = flat->output.error ?: lines.clean.error;
	lines_uninit(&lines);
}

int include_flatten(const char *source, const char *options,
		    const struct include_header *headers, size_t header_count,
		    struct include_result *result)
{
	struct flattener flat = { headers, header_count,
				  .output.limit = INCLUDE_BYTES_MAX,
				  .folders.limit = SIZE_MAX };
	struct text rest = { .limit = SIZE_MAX };
	int err = options_split(options ?: "", &flat.folders, &flat.macros,
				&rest);

	text_add(&flat.output, "", 0);
	if (strchr(source, '#'))
		include_expand(&flat, source, NULL);
	else
		text_add_string(&flat.output, source);
	while (flat.files) {
		struct file *file = flat.files;

		flat.files = file->older;
		file_free(file);
	}
	macros_uninit(&flat.macros);
	free(flat.folders.data);
	err = err ?: flat.output.error;
	if (err) {
		free(flat.output.data);
		free(rest.data);
		return err;
	}
	*result = (struct include_result){ flat.output.data, rest.data };
	return 0;
}
