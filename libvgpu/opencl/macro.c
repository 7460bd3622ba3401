// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/macro.h"

#define MACRO_ARGS_MAX 16
#define MACRO_EXPANSIONS_MAX 256
#define MACRO_BLANKS " \t\r"

struct macro {
	struct macro *older;
	size_t name_length;
	bool expanding;
	char definition[];
};

struct span {
	const char *start;
	size_t length;
};

struct spans {
	struct span items[MACRO_ARGS_MAX];
	size_t count;
};

size_t macro_word_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return length;
}

static const char *macro_skip_blanks(const char *at)
{
	return at + strspn(at, MACRO_BLANKS);
}

static size_t macro_token_length(const char *at)
{
	size_t length = 1;

	if (*at != '"')
		return macro_word_length(at) ?: 1;
	while (at[length] && at[length] != '"')
		length += 1 + (at[length] == '\\' && at[length + 1]);
	return length + !!at[length];
}

int macros_define(struct macros *macros, const char *definition)
{
	size_t bytes = strlen(definition) + 1;
	struct macro *macro = malloc(sizeof(*macro) + bytes);

	if (!macro)
		return -ENOMEM;
	*macro =
		(struct macro){ macros->newest, macro_word_length(definition) };
	memcpy(macro->definition, definition, bytes);
	macros->newest = macro;
	return 0;
}

void macros_uninit(struct macros *macros)
{
	while (macros->newest) {
		struct macro *macro = macros->newest;

		macros->newest = macro->older;
		free(macro);
	}
}

static struct macro *macros_find(const struct macros *macros, struct span name)
{
	for (struct macro *macro = macros->newest; macro; macro = macro->older)
		if (macro->name_length == name.length &&
		    !memcmp(macro->definition, name.start, name.length))
			return macro;
	return NULL;
}

static struct span span_trimmed(const char *start, const char *end)
{
	start = macro_skip_blanks(start);
	while (end > start && strchr(MACRO_BLANKS, end[-1]))
		end--;
	return (struct span){ start, end - start };
}

/* Splits the list that opens at @at, and returns what follows it, or NULL. */
static const char *spans_parse(struct spans *spans, const char *at)
{
	const char *start = at + 1;
	int depth = 0;

	if (*at != '(')
		return NULL;
	for (; *at; at += macro_token_length(at)) {
		depth += (*at == '(') - (*at == ')');
		if (depth > 1 || (depth == 1 && *at != ','))
			continue;
		if (spans->count == MACRO_ARGS_MAX)
			return NULL;
		spans->items[spans->count++] = span_trimmed(start, at);
		start = at + 1;
		if (!depth)
			return start;
	}
	return NULL;
}

/* The argument for the parameter @word; NULL if it is no parameter. */
static const struct span *spans_match(const struct spans *parameters,
				      const struct spans *args,
				      struct span word)
{
	for (size_t i = 0; i < parameters->count && i < args->count; i++)
		if (parameters->items[i].length == word.length &&
		    !memcmp(parameters->items[i].start, word.start,
			    word.length))
			return &args->items[i];
	return NULL;
}

static void macros_scan(struct macros *macros, const char *at,
			struct text *output);

static void macros_scan_span(struct macros *macros, const struct span *span,
			     struct text *output)
{
	char *copy = strndup(span->start, span->length);

	if (copy)
		macros_scan(macros, copy, output);
	else
		output->error = -ENOMEM;
	free(copy);
}

static void macros_substitute(struct macros *macros, const char *at,
			      const struct spans *parameters,
			      const struct spans *args, struct text *output)
{
	bool pasted = false;

	while (*at) {
		bool quoted = *at == '#';
		const char *start = quoted ? macro_skip_blanks(at + 1) : at;
		struct span word = { start,
				     *start ? macro_token_length(start) : 0 };
		const struct span *arg = spans_match(parameters, args, word);
		const char *next = macro_skip_blanks(start + word.length);
		bool pasting = !strncmp(next, "##", 2);

		if (arg && quoted)
			text_printf(output, "\"%.*s\"", (int)arg->length,
				    arg->start);
		else if (arg && (pasted || pasting))
			text_add(output, arg->start, arg->length);
		else if (arg)
			macros_scan_span(macros, arg, output);
		else
			text_add(output, word.start, word.length);
		pasted = pasting;
		at = pasting ? macro_skip_blanks(next + 2) :
			       start + word.length;
	}
}

/* @rest follows the macro's name. Returns what follows its use, or NULL. */
static const char *macros_apply(struct macros *macros, struct macro *macro,
				const char *rest, struct text *output)
{
	const char *body = macro->definition + macro->name_length;
	struct text replaced = { .limit = output->limit };
	struct spans parameters = { 0 }, args = { 0 };

	if (*body == '(') {
		body = spans_parse(&parameters, body);
		rest = spans_parse(&args, macro_skip_blanks(rest));
	}
	if (!body || !rest)
		return NULL;
	macros->budget--;
	macros_substitute(macros, macro_skip_blanks(body), &parameters, &args,
			  &replaced);
	output->error = output->error ?: replaced.error;
	macro->expanding = true;
	if (replaced.data)
		macros_scan(macros, replaced.data, output);
	macro->expanding = false;
	free(replaced.data);
	return rest;
}

static void macros_scan(struct macros *macros, const char *at,
			struct text *output)
{
	while (*at && !output->error) {
		struct span word = { at, macro_token_length(at) };
		struct macro *macro = macros_find(macros, word);
		const char *rest = NULL;

		if (macro && !macro->expanding && macros->budget)
			rest = macros_apply(macros, macro, at + word.length,
					    output);
		if (!rest)
			text_add(output, at, word.length);
		at = rest ?: at + word.length;
	}
}

void macros_expand(struct macros *macros, const char *input,
		   struct text *output)
{
	macros->budget = MACRO_EXPANSIONS_MAX;
	macros_scan(macros, input, output);
}
