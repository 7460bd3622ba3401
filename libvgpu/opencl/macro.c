// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/macro.h"
#include "libvgpu/util/hash.h"

#define MACRO_ARGS_MAX 16
#define MACRO_EXPANSIONS_MAX 256
#define MACRO_BLANKS " \t\r"

struct macro {
	struct macro *older;
	size_t name_length;
	size_t depth;
	unsigned int branch;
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

	if (isdigit((unsigned char)*at)) {
		while (at[length] == '.' || macro_word_length(at + length))
			length++;
		return length;
	}
	if (*at != '"')
		return macro_word_length(at) ?: 1;
	while (at[length] && at[length] != '"')
		length += 1 + (at[length] == '\\' && at[length + 1]);
	return length + !!at[length];
}

static unsigned long long macro_number(const char *definition)
{
	return vgpu_hash_string(0, definition) >> 1;
}

void macro_add_witness(const char *definition, struct text *output)
{
	int length = (int)macro_word_length(definition);

	text_printf(output, "\n\n#undef " MACRO_WITNESS "%.*s\n", length,
		    definition);
	text_printf(output, "#define " MACRO_WITNESS "%.*s %llu\n", length,
		    definition, macro_number(definition));
}

void macros_enter_branch(struct macros *macros)
{
	if (++macros->depth < MACRO_BRANCHES_MAX)
		macros->branches[macros->depth] = ++macros->last_branch;
}

void macros_leave_branch(struct macros *macros)
{
	macros->depth -= !!macros->depth;
}

static size_t macro_bucket(const char *name)
{
	uint64_t hash = 0;

	for (size_t left = macro_word_length(name); left; left--)
		hash = vgpu_hash_word(hash, (unsigned char)*name++);
	return hash % MACRO_BUCKETS;
}

/* A definition that is given again replaces its older self. */
int macros_define(struct macros *macros, const char *definition)
{
	struct macro **newest = &macros->newest[macro_bucket(definition)];
	struct macro **link = newest, *macro;
	size_t bytes = strlen(definition) + 1;

	while (*link && strcmp((*link)->definition, definition) != 0)
		link = &(*link)->older;
	macro = *link;
	if (macro)
		*link = macro->older;
	else
		macro = malloc(sizeof(*macro) + bytes);
	if (!macro)
		return -ENOMEM;
	*macro = (struct macro){
		*newest, macro_word_length(definition), macros->depth,
		macros->branches[MIN(macros->depth, MACRO_BRANCHES_MAX - 1)]
	};
	memcpy(macro->definition, definition, bytes);
	*newest = macro;
	return 0;
}

void macros_uninit(struct macros *macros)
{
	for (size_t i = 0; i < MACRO_BUCKETS; i++) {
		while (macros->newest[i]) {
			struct macro *macro = macros->newest[i];

			macros->newest[i] = macro->older;
			free(macro);
		}
	}
}

static struct macro *macro_find(struct macro *from, const char *name)
{
	size_t length = strlen(name);

	for (struct macro *macro = from; macro; macro = macro->older)
		if (macro->name_length == length &&
		    !memcmp(macro->definition, name, length))
			return macro;
	return NULL;
}

const char *macros_newest(const struct macros *macros, const char *name)
{
	const struct macro *macro =
		macro_find(macros->newest[macro_bucket(name)], name);

	return macro ? macro->definition : NULL;
}

/* A compiler that reaches the current line has passed this definition. */
static bool macros_hide_older(const struct macros *macros,
			      const struct macro *macro)
{
	return !macros->may_return && macro->depth <= macros->depth &&
	       macro->depth < MACRO_BRANCHES_MAX &&
	       macros->branches[macro->depth] == macro->branch;
}

/* What the current reading takes @word for. */
static struct macro *macros_pick(struct macros *macros, struct span word,
				 struct text *output)
{
	struct macro_pick *pick = macros->picks;

	if (!isalpha((unsigned char)*word.start) && *word.start != '_')
		return NULL;
	for (; pick < macros->picks + macros->pick_count; pick++)
		if (!strncmp(pick->name, word.start, word.length) &&
		    !pick->name[word.length])
			return pick->macro;
	if (macros->pick_count == MACRO_PICKS_MAX) {
		output->error = -EFBIG;
		return NULL;
	}
	pick->name = strndup(word.start, word.length);
	if (!pick->name) {
		output->error = -ENOMEM;
		return NULL;
	}
	macros->pick_count++;
	pick->macro = macro_find(macros->newest[macro_bucket(pick->name)],
				 pick->name);
	return pick->macro;
}

void macros_add_condition(const struct macros *macros, struct text *output)
{
	text_add_string(output, "(1");
	for (size_t i = 0; i < macros->pick_count; i++) {
		const struct macro_pick *pick = &macros->picks[i];

		text_printf(output, " && %sdefined(%s)", pick->macro ? "" : "!",
			    pick->name);
		if (pick->macro)
			text_printf(output, " && " MACRO_WITNESS "%s == %llu",
				    pick->name,
				    macro_number(pick->macro->definition));
	}
	text_add_string(output, ")");
}

bool macros_next_reading(struct macros *macros)
{
	for (; macros->pick_count; macros->pick_count--) {
		struct macro_pick *last =
			&macros->picks[macros->pick_count - 1];

		if (last->macro) {
			last->macro = macros_hide_older(macros, last->macro) ?
					      NULL :
					      macro_find(last->macro->older,
							 last->name);
			return true;
		}
		free(last->name);
	}
	return false;
}

void macros_rewind(struct macros *macros)
{
	while (macros->pick_count)
		free(macros->picks[--macros->pick_count].name);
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
	macros->budget -= !!macros->budget;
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
		struct macro *macro = macros_pick(macros, word, output);
		const char *rest = NULL;

		if (!macros->budget)
			output->error = -EFBIG;
		else if (macro && !macro->expanding)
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
