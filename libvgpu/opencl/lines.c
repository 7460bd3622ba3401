// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/lines.h"
#include "libvgpu/opencl/macro.h"

#define LINES_BLANKS " \t\r\f\v"

void lines_init(struct lines *lines, const char *source)
{
	*lines = (struct lines){ source, source, 1, { .limit = SIZE_MAX } };
}

void lines_uninit(struct lines *lines)
{
	free(lines->clean.data);
}

static size_t lines_continuation(const char *at)
{
	size_t length;

	if (*at != '\\')
		return 0;
	length = 1 + strspn(at + 1, LINES_BLANKS);
	return at[length] == '\n' ? length + 1 : 0;
}

/* To the end of the line, or past the closing @quote. */
static const char *lines_skip_to(const char *at, char quote)
{
	while (*at && *at != '\n' && *at != quote)
		at += lines_continuation(at) ?:
			      1U + (quote && *at == '\\' && at[1]);
	return at + (quote && *at == quote);
}

/* Takes a comment, a continuation, a literal or a run of anything else. */
static const char *lines_take(struct text *clean, const char *at)
{
	const char *end;

	if (lines_continuation(at))
		return at + lines_continuation(at);
	if (!strncmp(at, "//", 2))
		return lines_skip_to(at, '\0');
	if (!strncmp(at, "/*", 2)) {
		end = strstr(at + 2, "*/");
		text_add(clean, " ", 1);
		return end ? end + 2 : at + strlen(at);
	}
	if (*at == '"' || *at == '\'')
		end = lines_skip_to(at + 1, *at);
	else
		end = at + 1 + strcspn(at + 1, "\n\\/\"'");
	text_add(clean, at, end - at);
	return end;
}

bool lines_next(struct lines *lines)
{
	struct text *clean = &lines->clean;
	const char *at = lines->end;

	if (!*at)
		return false;
	lines->start = at;
	clean->bytes = 0;
	text_add(clean, "", 0);
	while (*at && *at != '\n')
		at = lines_take(clean, at);
	lines->end = at + !!*at;
	for (at = lines->start; at < lines->end; at++)
		lines->next_number += *at == '\n';
	if (clean->error)
		return false;
	while (clean->bytes &&
	       strchr(LINES_BLANKS, clean->data[clean->bytes - 1]))
		clean->data[--clean->bytes] = '\0';
	return true;
}

bool lines_is_blank(const struct lines *lines)
{
	return !lines->clean.bytes;
}

const char *lines_directive(const struct lines *lines, const char *name)
{
	const char *at = lines->clean.data;
	size_t length;

	at += strspn(at, LINES_BLANKS);
	if (*at == '#')
		at++;
	else if (!strncmp(at, "%:", 2))
		at += 2;
	else if (!strncmp(at, "?\?=", 3))
		at += 3;
	else
		return NULL;
	at += strspn(at, LINES_BLANKS);
	length = macro_word_length(at);
	if (length != strlen(name) || memcmp(at, name, length) != 0)
		return NULL;
	return at + length + strspn(at + length, LINES_BLANKS);
}

bool lines_opens_branch(const struct lines *lines)
{
	return lines_directive(lines, "if") ||
	       lines_directive(lines, "ifdef") ||
	       lines_directive(lines, "ifndef");
}

bool lines_switches_branch(const struct lines *lines)
{
	return lines_directive(lines, "else") ||
	       lines_directive(lines, "elif") ||
	       lines_directive(lines, "elifdef") ||
	       lines_directive(lines, "elifndef");
}

bool lines_is_once(const struct lines *lines)
{
	return !strcmp(lines_directive(lines, "pragma") ?: "", "once");
}

const char *lines_skip_mark(const char *source)
{
	return source + (strncmp(source, "\xef\xbb\xbf", 3) ? 0 : 3);
}
