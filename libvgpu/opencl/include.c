// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/files.h"
#include "libvgpu/opencl/lines.h"
#include "libvgpu/opencl/operand.h"
#include "libvgpu/opencl/options.h"

#define INCLUDE_DEPTH_MAX 200
#define INCLUDE_BRANCHES_MAX 256
/* A file with no guard may include itself, under conditions that end that. */
#define INCLUDE_REENTRIES_MAX 2
#define INCLUDE_TEST "__has_include"

struct flattener {
	struct files files;
	struct text output;
	struct macros macros;
	struct text *witnessed;
	bool witnesses_fail; /* _Pragma may restore a macro without its witness */
	bool guards_fail; /* one has met an #undef */
	unsigned int nesting;
	/*
	 * The branches of #if that enclose the current line. Each has a new number,
	 * unless it is expected to be taken whenever the one around it is.
	 */
	unsigned int branches[INCLUDE_BRANCHES_MAX], last_branch;
	size_t depth;
};

static void include_fail(struct flattener *flat, int err)
{
	flat->output.error = flat->output.error ?: err;
}

static unsigned int *include_branch(struct flattener *flat, size_t depth)
{
	return &flat->branches[MIN(depth, INCLUDE_BRANCHES_MAX - 1)];
}

static void include_enter_branch(struct flattener *flat, bool expected)
{
	unsigned int outer = *include_branch(flat, flat->depth++);

	*include_branch(flat, flat->depth) = expected ? outer :
							++flat->last_branch;
	macros_enter_branch(&flat->macros);
}

static void include_leave_branch(struct flattener *flat)
{
	flat->depth -= !!flat->depth;
	macros_leave_branch(&flat->macros);
}

static bool include_is_needless(struct flattener *flat, const struct file *file)
{
	if (!file->is_in || (!file->guard && !file->once))
		return false;
	for (size_t i = 0; i <= flat->depth; i++)
		if (*include_branch(flat, i) == file->branch)
			return flat->depth < INCLUDE_BRANCHES_MAX - 1;
	return file->open;
}

/* After @file, all that it includes is in, even if its guard has skipped it. */
static bool include_brings_its_own(const struct flattener *flat,
				   const struct file *file)
{
	return !file->guard_is_shared &&
	       (file->insertions == 1 || !flat->guards_fail);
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
	if (!file->insertions++ && file->guard)
		file->guard_is_shared =
			macros_newest(&flat->macros, file->guard);
	file->is_in = true;
	file->branch = *include_branch(flat, flat->depth);
	if (file->may_be_once) {
		text_printf(&flat->output, "#ifndef VGPU_ONCE_%u",
			    file->number);
		include_enter_branch(flat, include_brings_its_own(flat, file));
	}
	include_mark_line(flat, 1, file);
	file->open++;
	flat->nesting++;
	include_expand(flat, file_source(file), file);
	flat->nesting--;
	file->open--;
	text_add_string(&flat->output,
			file->may_be_once ? "\n\n#endif\n" : "\n\n");
	if (file->may_be_once)
		include_leave_branch(flat);
}

/* The compiler confirms that the file is in. */
static void include_omit(struct flattener *flat, const struct file *file)
{
	if (file->once)
		text_printf(&flat->output, "#ifndef VGPU_ONCE_%u\n",
			    file->number);
	else
		text_printf(&flat->output, "#ifndef %s\n", file->guard);
	text_add_string(
		&flat->output,
		"#error vgpu cannot tell whether this file was included before\n#endif\n");
}

static void include_replace(struct flattener *flat, struct file *file)
{
	if (include_is_needless(flat, file))
		include_omit(flat, file);
	else if (file->open > INCLUDE_REENTRIES_MAX ||
		 flat->nesting == INCLUDE_DEPTH_MAX)
		text_add_string(&flat->output,
				"#error #include nested too deeply\n");
	else
		include_insert(flat, file);
}

static struct operand_name *include_read(struct flattener *flat,
					 const char *operand)
{
	struct operand_name *names = NULL;

	if (!flat->witnesses_fail)
		include_fail(flat, operand_read(operand, &flat->macros,
						flat->witnessed, &names));
	return names;
}

/* Puts in every file that macros may name. The compiler takes one, or fails. */
static void include_offer(struct flattener *flat, const char *operand,
			  const struct file *from, bool next, unsigned int line)
{
	struct operand_name *names = include_read(flat, operand), *name;
	unsigned int viable = 0;

	for (name = names; name; name = name->next)
		viable += name->name[0] == '<' ||
			  files_find(&flat->files, name->name, from, next);
	text_add_string(&flat->output, "#if 0\n");
	for (name = names; name; name = name->next) {
		struct file *file =
			files_find(&flat->files, name->name, from, next);

		text_printf(&flat->output, "#elif %s", name->condition.data);
		include_mark_line(flat, line, from);
		include_enter_branch(flat, viable == 1);
		if (file)
			include_replace(flat, file);
		else
			text_printf(&flat->output, "#include %s\n", name->name);
		include_leave_branch(flat);
	}
	text_add_string(&flat->output, "#else");
	include_mark_line(flat, line, from);
	text_printf(
		&flat->output,
		"#error vgpu cannot tell which file this names: %s\n\n#endif\n",
		operand);
	operand_free(names);
}

/* A file that the client lacks may be one of the driver's. */
static void include_answer(struct flattener *flat, const char *name,
			   const struct file *from, bool next)
{
	if (files_find(&flat->files, name, from, next))
		text_add_string(&flat->output, "1");
	else if (name[1] == '/' || name[1] == '.')
		text_add_string(&flat->output, "0");
	else
		text_printf(&flat->output, INCLUDE_TEST "(%.*s)",
			    (int)operand_name_length(name), name);
}

/* In a macro's body, an operand may be a parameter, or be defined later. */
static void include_test(struct flattener *flat, const char *operand,
			 const struct file *from, bool next, bool in_macro)
{
	struct operand_name *names;

	if (operand_name_length(operand)) {
		include_answer(flat, operand, from, next);
		return;
	}
	names = in_macro ? NULL : include_read(flat, operand);
	text_add_string(&flat->output, "(");
	for (struct operand_name *name = names; name; name = name->next) {
		text_printf(&flat->output, "%s ? ", name->condition.data);
		include_answer(flat, name->name, from, next);
		text_add_string(&flat->output, " : ");
	}
	/* No #error fits in an expression. */
	text_add_string(&flat->output,
			names ? "1 / 0)" :
				"vgpu_cannot_tell_which_file_this_names())");
	operand_free(names);
}

/* The parenthesis that closes the one before @at, or NULL. */
static char *include_closing(char *at)
{
	int depth = 1;

	for (at += operand_name_length(at); *at; at++) {
		depth += (*at == '(') - (*at == ')');
		if (!depth)
			return at;
	}
	return NULL;
}

/* Writes the line with the client's answers to __has_include, if it asks. */
static bool include_tests(struct flattener *flat, const struct lines *lines,
			  const struct file *from)
{
	const char *definition = lines_directive(lines, "define");
	char *rest = lines->clean.data, *at = strstr(rest, INCLUDE_TEST);

	if (!at || at == definition ||
	    !(definition || lines_directive(lines, "if") ||
	      lines_directive(lines, "elif")))
		return false;
	while (at) {
		char *word = at, *end = NULL;
		bool next = !strncmp(word + strlen(INCLUDE_TEST), "_next", 5);

		at += strlen(INCLUDE_TEST) + (next ? 5 : 0);
		at += strspn(at, " \t");
		if (*at == '(' && !macro_word_length(word - 1)) {
			at += 1 + strspn(at + 1, " \t");
			end = include_closing(at);
		}
		if (end) {
			text_add(&flat->output, rest, word - rest);
			*end = '\0';
			include_test(flat, at, from, next, definition);
			*end = ')';
			rest = at = end + 1;
		}
		at = strstr(at, INCLUDE_TEST);
	}
	text_printf(&flat->output, "%s\n", rest);
	return true;
}

static bool include_is_guard(const struct file *file, const char *word)
{
	return file->guard && macro_word_length(word) == strlen(file->guard) &&
	       !strncmp(file->guard, word, strlen(file->guard));
}

static void include_follow(struct flattener *flat, const struct lines *lines,
			   const struct file *from, bool at_guard)
{
	const char *definition = lines_directive(lines, "define");
	const char *undefined = lines_directive(lines, "undef");

	if (lines_switches_branch(lines) || lines_directive(lines, "endif"))
		include_leave_branch(flat);
	if (lines_opens_branch(lines) || lines_switches_branch(lines))
		include_enter_branch(
			flat, at_guard && include_brings_its_own(flat, from));
	if (definition)
		include_fail(flat, macros_define(&flat->macros, definition));
	if (strstr(lines->clean.data, "pop_macro")) {
		flat->macros.may_return = true;
		flat->witnesses_fail |= !lines_directive(lines, "pragma");
	}
	for (struct file *file = flat->files.newest;
	     file && (definition || undefined); file = file->older) {
		if (!include_is_guard(file, definition ?: undefined))
			continue;
		file->guard_is_shared |= file != from;
		file->is_in &= !undefined;
		flat->guards_fail |= !!undefined;
	}
}

/* Does to a macro's witness what the line does to the macro. */
static bool include_witness(struct flattener *flat, const struct lines *lines)
{
	const char *definition = lines_directive(lines, "define");
	const char *pragma = lines_directive(lines, "pragma") ?: "";
	const char *quote = strchr(pragma, '"');

	if (definition && operand_is_witnessed(flat->witnessed, definition)) {
		macro_add_witness(definition, &flat->output);
		return true;
	}
	if (!quote || !operand_is_witnessed(flat->witnessed, quote + 1) ||
	    (strncmp(pragma, "push_macro", 10) != 0 &&
	     strncmp(pragma, "pop_macro", 9) != 0))
		return false;
	text_printf(&flat->output, "\n#pragma %.*s\"" MACRO_WITNESS "%s\n",
		    (int)(quote - pragma), pragma, quote + 1);
	return true;
}

/* Returns whether the lines after it are displaced. */
static bool include_line(struct flattener *flat, const struct lines *lines,
			 const struct file *from)
{
	const char *next = lines_directive(lines, "include_next");
	const char *operand = next ?: lines_directive(lines, "include");
	struct file *found =
		operand ? files_find(&flat->files, operand, from, next) : NULL;
	bool replaced = true;

	if (found) {
		include_replace(flat, found);
	} else if (operand && !operand_name_length(operand)) {
		include_offer(flat, operand, from, next,
			      lines->next_number - 1);
	} else if (from && lines_is_once(lines)) {
		text_printf(&flat->output, "#define VGPU_ONCE_%u\n",
			    from->number);
	} else if (!include_tests(flat, lines, from)) {
		text_add(&flat->output, lines->start,
			 lines->end - lines->start);
		replaced = false;
	}
	return include_witness(flat, lines) || replaced;
}

static void include_expand(struct flattener *flat, const char *source,
			   const struct file *file)
{
	bool at_guard = file && file->guard, displaced = false;
	struct lines lines;

	lines_init(&lines, source);
	while (!flat->output.error && lines_next(&lines)) {
		bool displaces;

		include_follow(flat, &lines, file, at_guard);
		at_guard &= lines_is_blank(&lines);
		displaces = include_line(flat, &lines, file);
		include_fail(flat, flat->files.error);
		/* A #line in a branch that is not taken has no effect. */
		displaced |= displaces;
		if (displaces ||
		    (displaced && (lines_switches_branch(&lines) ||
				   lines_directive(&lines, "endif"))))
			include_mark_line(flat, lines.next_number, file);
	}
	include_fail(flat, lines.clean.error);
	lines_uninit(&lines);
}

static void include_witness_options(struct flattener *flat)
{
	for (size_t at = 0; at < flat->witnessed->bytes;) {
		const char *name = flat->witnessed->data + at;
		const char *definition = macros_newest(&flat->macros, name);

		if (definition) {
			macro_add_witness(definition, &flat->output);
			include_mark_line(flat, 1, NULL);
		}
		at += strlen(name) + 1;
	}
}

static int include_pass(const char *source, const char *options,
			const struct files *files, struct text *witnessed,
			struct include_result *result)
{
	struct flattener flat = { *files, .output.limit = INCLUDE_BYTES_MAX,
				  .witnessed = witnessed };
	struct text rest = { .limit = SIZE_MAX };
	int err = options_split(options ?: "", &flat.files.folders,
				&flat.macros, &rest);

	text_add(&flat.output, "", 0);
	include_witness_options(&flat);
	include_expand(&flat, lines_skip_mark(source), NULL);
	files_uninit(&flat.files);
	macros_uninit(&flat.macros);
	err = err ?: flat.output.error;
	if (err) {
		free(flat.output.data);
		free(rest.data);
		return err;
	}
	*result = (struct include_result){ flat.output.data, rest.data };
	return 0;
}

int include_flatten(const char *source, const char *options,
		    const struct include_header *headers, size_t header_count,
		    struct include_result *result)
{
	const struct files files = { headers, header_count,
				     .folders.limit = SIZE_MAX };
	struct text witnessed = { .limit = SIZE_MAX };
	int err = include_pass(source, options, &files, &witnessed, result);

	/* Which definitions need a witness shows only after they have passed. */
	if (!err && witnessed.bytes) {
		free(result->source);
		free(result->options);
		err = include_pass(source, options, &files, &witnessed, result);
	}
	free(witnessed.data);
	return err;
}
