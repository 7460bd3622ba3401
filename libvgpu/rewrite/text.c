// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "libvgpu/rewrite/text.h"

bool span_is(struct span span, const char *text)
{
	return !strncmp(span.start, text, span.length) && !text[span.length];
}

/* To @end or the end of the line. A backslash hides the next character. */
static const char *text_skip_to(const char *at, char end)
{
	for (; *at && *at != end && *at != '\n'; at++)
		if (*at == '\\' && at[1])
			at += 1 + (at[1] == '\r' && at[2] == '\n');
	return at;
}

const char *text_skip_inert(const char *at)
{
	const char *end;

	if (at[0] == '/' && at[1] == '/')
		return text_skip_to(at, '\n');
	if (at[0] == '/' && at[1] == '*') {
		for (end = at + 2; *end; end++)
			if (end[0] == '*' && end[1] == '/')
				return end + 2;
		return end;
	}
	if (*at != '"' && *at != '\'')
		return at;
	end = text_skip_to(at + 1, *at);
	return end + (*end == *at);
}

bool draft_open(struct draft *draft)
{
	*draft = (struct draft){ 0 };
	draft->out = open_memstream(&draft->text, &draft->length);
	return draft->out;
}

bool draft_is_too_long(struct draft *draft)
{
	return (uint64_t)ftello(draft->out) > REWRITE_BYTES_MAX;
}

char *draft_close(struct draft *draft)
{
	bool failed = ferror(draft->out) || draft_is_too_long(draft);

	if (!fclose(draft->out) && !failed)
		return draft->text;
	free(draft->text);
	return NULL;
}

struct rewrite draft_finish(struct draft *draft, uint32_t applied)
{
	char *text = draft_close(draft);

	if (text && applied)
		return (struct rewrite){ text, applied };
	free(text);
	return (struct rewrite){ 0 };
}
