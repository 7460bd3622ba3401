// SPDX-License-Identifier: MIT
#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/vgpuctl/top/line.h"

#define LINE_ELLIPSIS 0x2026
#define LINE_FULL_BLOCK 0x2588 /* and after it 7/8 of one, down to 1/8 */

bool line_is_unicode(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

static void line_put(struct line *line, enum line_style style, wchar_t cell)
{
	if (line->length == LINE_CELLS_MAX)
		return;
	line->cells[line->length] = cell;
	line->styles[line->length++] = style;
}

/* Takes one character of UTF-8 from @text. */
static wchar_t line_take(const char **text)
{
	const char *start = (*text)++;
	wchar_t cell = (unsigned char)*start;
	mbstate_t state = {};

	if (cell >= 0x80) {
		while ((**text & 0xc0) == 0x80)
			++*text;
		if (!line_is_unicode() ||
		    mbrtowc(&cell, start, *text - start, &state) !=
			    (size_t)(*text - start))
			return '?';
	}
	return wcwidth(cell) == 1 ? cell : '?';
}

void line_add(struct line *line, enum line_style style, const char *format, ...)
{
	char text[4 * LINE_CELLS_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (const char *at = text; *at;)
		line_put(line, style, line_take(&at));
}

void line_pad(struct line *line, enum line_style style, int length)
{
	while (line->length < MIN(length, LINE_CELLS_MAX))
		line_put(line, style, ' ');
}

/* UUIDs and numbered names differ at either end. */
void line_add_name(struct line *line, enum line_style style, const char *name,
		   int width)
{
	int end = line->length + width, length = (int)strlen(name);
	int head = width / 2, tail = width - head - 1;

	if (length <= width) {
		line_add(line, style, "%s", name);
	} else if (width > 0) {
		line_add(line, style, "%.*s", head, name);
		line_put(line, style, line_is_unicode() ? LINE_ELLIPSIS : '~');
		line_add(line, style, "%s", name + length - tail);
	}
	line_pad(line, style, end);
}

void line_add_bar(struct line *line, double ratio, int width)
{
	enum line_style style = ratio < 0.9 ? LINE_CALM : LINE_HIGH;
	int end = line->length + width - 1, steps = line_is_unicode() ? 8 : 1;
	int left = (int)(MIN(ratio, 1) * (width - 2) * steps + 0.5);

	line_put(line, LINE_FAINT, '[');
	for (; left > 0; left -= steps)
		line_put(line, style,
			 steps > 1 ? LINE_FULL_BLOCK + MAX(steps - left, 0) :
				     '#');
	line_pad(line, LINE_PLAIN, end);
	line_put(line, LINE_FAINT, ']');
}

void line_print(const struct line *line, int columns)
{
	int length = MIN(line->length, columns);

	while (length && line->cells[length - 1] == ' ')
		length--;
	for (int i = 0; i < length; i++)
		printf("%lc", (wint_t)line->cells[i]);
	putchar('\n');
}
