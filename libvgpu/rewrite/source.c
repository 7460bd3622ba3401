// SPDX-License-Identifier: MIT
/*
 * OpenCL C, token by token and with no preprocessor. One pass learns which names the
 * program uses. Another copies it, and changes divisions and pragmas on the way.
 */
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/rewrite/prelude.h"

#define SOURCE_DIVISOR_TOKENS_MAX 256

struct survey {
	uint32_t kinds, splits;
	uint64_t functions, redefined;
	void *macros; /* a tree of their names */
	bool is_incomplete; /* memory has run out */
};

static bool source_is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

static bool source_is_name(struct span token)
{
	return source_is_word(*token.start) &&
	       !isdigit((unsigned char)*token.start);
}

static const char *source_skip_number(const char *at)
{
	while (source_is_word(*at) || *at == '.' ||
	       ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
		at++;
	return at;
}

/* Past what the compiler takes for a space. The end of a line is a token. */
static const char *source_skip_space(const char *at)
{
	for (;;) {
		if (*at == '\\' && at[1 + (at[1] == '\r')] == '\n')
			at += 2 + (at[1] == '\r');
		else if (*at != '\n' && isspace((unsigned char)*at))
			at++;
		else if (*at == '/' && text_skip_inert(at) != at)
			at = text_skip_inert(at);
		else
			return at;
	}
}

/* The token after @last. Its length is 0 at the end. */
static struct span source_next(struct span last)
{
	const char *at = source_skip_space(last.start + last.length);
	const char *end = text_skip_inert(at);

	if (isdigit((unsigned char)*at) ||
	    (*at == '.' && isdigit((unsigned char)at[1])))
		end = source_skip_number(at);
	else if (!strncmp(at, "->", 2) || !strncmp(at, "++", 2) ||
		 !strncmp(at, "--", 2) || !strncmp(at, "/=", 2))
		end = at + 2;
	else if (end == at)
		while (source_is_word(*end))
			end++;
	return (struct span){ at, end > at ? (int)(end - at) : !!*at };
}

static int source_compare(const void *one, const void *other)
{
	const char *a = one, *b = other;

	for (; source_is_word(*a) && *a == *b; a++)
		b++;
	return (source_is_word(*a) ? *a : 0) - (source_is_word(*b) ? *b : 0);
}

static void source_keep(void *name)
{
}

static void survey_macro(struct survey *survey, struct span name)
{
	survey->redefined |= prelude_find(name, survey->kinds);
	survey->is_incomplete |=
		!tsearch(name.start, &survey->macros, source_compare);
}

static void survey_text(struct survey *survey, const char *text)
{
	struct span token = { text }, last = token;

	for (; (token = source_next(token)).length; last = token) {
		if (!source_is_name(token))
			continue;
		survey->functions |= prelude_find(token, survey->kinds);
		if (span_is(last, "define"))
			survey_macro(survey, token);
		if (!strncmp(token.start, "double", 6))
			survey->splits |= REWRITE_FMA64;
		if (!strncmp(token.start, "half", 4) && token.start[4] != '_')
			survey->splits |= REWRITE_FMA16;
	}
}

/* Blanks what is syntax in C, and none in @options. They must outlast @survey. */
static void survey_options(struct survey *survey, char *options)
{
	for (char *at = options; (at = strpbrk(at, "\"'\\/\n"));)
		*at = ' ';
	for (const char *at = options; (at = strstr(at, "-D"));) {
		struct span name = source_next((struct span){ at, 2 });

		survey_macro(survey, name);
		at = source_is_name(name) ? name.start + name.length : at + 2;
	}
	survey_text(survey, options);
}

static bool survey_has_macro(const struct survey *survey, struct span token)
{
	return source_is_name(token) &&
	       tfind(token.start, &survey->macros, source_compare);
}

/* The tokens of a divisor. @token has the length 0 once it is not understood. */
struct cursor {
	struct span token, last;
	int taken;
};

static void cursor_advance(struct cursor *cursor)
{
	cursor->last = cursor->token;
	do {
		cursor->token = source_next(cursor->token);
		cursor->taken++;
	} while (span_is(cursor->token, "\n") &&
		 cursor->taken < SOURCE_DIVISOR_TOKENS_MAX);
	if (!cursor->last.length || span_is(cursor->token, "#") ||
	    cursor->taken >= SOURCE_DIVISOR_TOKENS_MAX)
		cursor->token.length = 0;
}

static bool cursor_is_at(const struct cursor *cursor, const char *characters)
{
	return cursor->token.length == 1 &&
	       strchr(characters, *cursor->token.start);
}

static void cursor_skip_brackets(struct cursor *cursor)
{
	int depth = 0;

	do {
		depth += cursor_is_at(cursor, "([");
		depth -= cursor_is_at(cursor, ")]");
		cursor_advance(cursor);
	} while (depth && cursor->token.length);
}

static bool cursor_is_at_step(const struct cursor *cursor)
{
	return span_is(cursor->token, "++") || span_is(cursor->token, "--");
}

/*
 * The end of the divisor that follows @slash, or NULL to leave it. A macro could
 * hold an operator, and a number is for the compiler to divide by. Where a cast is
 * taken for a value, the result does not build, and the original is used.
 */
static const char *source_divisor_end(const struct survey *survey,
				      struct span slash)
{
	struct cursor at = { slash };
	bool has_value = false;

	for (cursor_advance(&at); at.token.length;) {
		bool is_member = span_is(at.last, ".") ||
				 span_is(at.last, "->");

		if (source_is_name(at.token)) {
			if (survey_has_macro(survey, at.token) ||
			    (has_value && !is_member && !span_is(at.last, ")")))
				return NULL;
			has_value = true;
		} else if (cursor_is_at(&at, "([")) {
			cursor_skip_brackets(&at);
			has_value = true;
			continue;
		} else if (isalnum((unsigned char)at.token
					   .start[at.token.length - 1]) ||
			   isdigit((unsigned char)*at.token.start)) {
			return NULL;
		} else if (!cursor_is_at_step(&at) &&
			   !cursor_is_at(&at, has_value ? "." : "+-*") &&
			   !span_is(at.token, "->")) {
			return has_value && !cursor_is_at(&at, "{~'\\") ?
				       at.last.start + at.last.length :
				       NULL;
		}
		cursor_advance(&at);
	}
	return NULL;
}

struct copier {
	FILE *out;
	const char *copied; /* up to here */
};

static void copier_replace(struct copier *copier, struct span old,
			   const char *new)
{
	fwrite(copier->copied, 1, old.start - copier->copied, copier->out);
	fputs(new, copier->out);
	copier->copied = old.start + old.length;
}

/* Returns whether it has changed a division. */
static bool source_copy(const struct survey *survey, const char *source,
			FILE *out)
{
	struct span token = { source }, last = token;
	struct copier copier = { out, source };
	bool in_directive = false, has_divided = false;
	/* A double would be divided with the precision of a float. */
	bool divides = survey->kinds & REWRITE_DIVIDE &&
		       !(survey->splits & REWRITE_FMA64);
	const char *end;
	int depth = 0, in_macro = 0;

	for (; (token = source_next(token)).length; last = token) {
		if (span_is(token, "#") || span_is(token, "\n"))
			in_directive = *token.start == '#';
		if (survey->kinds & REWRITE_SPLITS &&
		    span_is(last, "FP_CONTRACT") &&
		    (span_is(token, "ON") || span_is(token, "DEFAULT")))
			copier_replace(&copier, token, "OFF");
		if (in_directive)
			continue;
		depth += span_is(token, "{") - span_is(token, "}");
		/* A macro may make a string of its argument. */
		if (span_is(token, "(") &&
		    (in_macro || survey_has_macro(survey, last)))
			in_macro++;
		in_macro -= in_macro && span_is(token, ")");
		if (!divides || depth <= 0 || in_macro || !span_is(token, "/"))
			continue;
		end = source_divisor_end(survey, token);
		if (!end)
			continue;
		copier_replace(&copier, token, " * " PRELUDE_OVER "(");
		token = (struct span){ end };
		copier_replace(&copier, token, ")");
		has_divided = true;
	}
	fputs(copier.copied, out);
	return has_divided;
}

static struct rewrite source_assemble(const struct survey *survey,
				      const char *source)
{
	struct draft draft;
	uint32_t applied;
	bool has_divided;
	char *body;

	if (survey->is_incomplete || !draft_open(&draft))
		return (struct rewrite){ 0 };
	has_divided = source_copy(survey, source, draft.out);
	body = draft_close(&draft);
	if (!body || !draft_open(&draft)) {
		free(body);
		return (struct rewrite){ 0 };
	}
	applied = prelude_write(draft.out,
				survey->functions & ~survey->redefined,
				survey->kinds, has_divided);
	fputs(body, draft.out);
	free(body);
	return draft_finish(&draft, applied | (survey->splits & survey->kinds));
}

struct rewrite rewrite_source(const char *source, const char *options,
			      uint32_t kinds)
{
	static const char mark[] = "\xef\xbb\xbf";
	struct survey survey = { kinds, REWRITE_FMA32 };
	struct rewrite result;
	char *words;

	if (strnlen(source, REWRITE_BYTES_MAX + 1) > REWRITE_BYTES_MAX ||
	    strstr(source, TEXT_PREFIX))
		return (struct rewrite){ 0 };
	if (!strncmp(source, mark, strlen(mark)))
		source += strlen(mark);
	words = strdup(options ?: "");
	if (!words)
		return (struct rewrite){ 0 };
	survey_text(&survey, source);
	survey_options(&survey, words);
	result = source_assemble(&survey, source);
	tdestroy(survey.macros, source_keep);
	free(words);
	return result;
}

void rewrite_options(char *options)
{
	static const char *const loosening[] = {
		"-cl-mad-enable",
		"-cl-fast-relaxed-math",
		"-cl-unsafe-math-optimizations",
	};

	for (size_t i = 0; i < ARRAY_SIZE(loosening); i++) {
		size_t length = strlen(loosening[i]);

		for (char *at = options; (at = strstr(at, loosening[i])); at++)
			if ((at == options || isspace((unsigned char)at[-1])) &&
			    (!at[length] || isspace((unsigned char)at[length])))
				memset(at, ' ', length);
	}
}
