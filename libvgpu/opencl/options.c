// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "libvgpu/opencl/options.h"

#define OPTIONS_BLANKS " \t\r\n"

static const char *options_word_end(const char *at)
{
	bool quoted = false;

	for (; *at && (quoted || !strchr(OPTIONS_BLANKS, *at)); at++)
		quoted ^= *at == '"';
	return at;
}

static void options_add_folder(const char *at, const char *end,
			       struct text *folders)
{
	for (; at < end; at++)
		if (*at != '"')
			text_add(folders, at, 1);
	text_add(folders, "", 1);
}

static int options_define(const char *at, const char *end,
			  struct macros *macros)
{
	struct text definition = { .limit = SIZE_MAX };
	const char *equals = memchr(at, '=', end - at);
	int err;

	if (equals)
		text_printf(&definition, "%.*s %.*s", (int)(equals - at), at,
			    (int)(end - equals - 1), equals + 1);
	else
		text_printf(&definition, "%.*s 1", (int)(end - at), at);
	err = definition.error ?: macros_define(macros, definition.data);
	free(definition.data);
	return err;
}

int options_split(const char *options, struct text *folders,
		  struct macros *macros, struct text *rest)
{
	const char *at = options;
	int err = 0;

	text_add(rest, "", 0);
	while (*at && !err) {
		const char *word = at + strspn(at, OPTIONS_BLANKS);
		bool is_folder = !strncmp(word, "-I", 2);
		bool is_macro = !strncmp(word, "-D", 2);
		const char *value = word, *end;

		if (is_folder || is_macro)
			value = word + 2 + strspn(word + 2, OPTIONS_BLANKS);
		end = options_word_end(value);
		if (is_folder && end > value)
			options_add_folder(value, end, folders);
		else
			text_add(rest, at, end - at);
		if (is_macro)
			err = options_define(value, end, macros);
		at = end;
	}
	return err ?: folders->error ?: rest->error;
}
