// SPDX-License-Identifier: MIT
/* Each instruction's rate for a compute unit and clock, as a bar on a log scale. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/probe/report.h"

#define CHART_LEFT 130
#define CHART_TOP 80
#define CHART_ROW 20
#define CHART_DECADE 85
#define CHART_LEAST_POWER (-3)
#define CHART_DECADES 7

static const char *const colours[] = { "#3465a4", "#8ab4e0" };
#define CHART_SLOW_COLOUR "#cc3311"

static void chart_text(FILE *out, double x, size_t y, const char *style,
		       const char *text)
{
	fprintf(out, "<text x=\"%.0f\" y=\"%zu\" %s>", x, y, style);
	for (; *text; text++)
		if (strchr("<>&", *text)) {
			fprintf(out, "&#%d;", *text);
		} else if (!strncmp(text, "\xef\xbf\xbe", 3) ||
			   !strncmp(text, "\xef\xbf\xbf", 3)) {
			/* XML has no U+FFFE and U+FFFF. */
			fputc('?', out);
			text += 2;
		} else {
			fputc(*text, out);
		}
	fputs("</text>\n", out);
}

static bool chart_is_slow(struct json_object *report, const char *type,
			  const char *operation)
{
	struct json_object *entry;

	report_for_each(entry, report, "slow")
		if (!strcmp(field_string(entry, "type"), type) &&
		    !strcmp(field_string(entry, "operation"), operation))
			return true;
	return false;
}

static void chart_bar(FILE *out, struct json_object *report,
		      struct json_object *entry, size_t y, size_t height,
		      const char *colour)
{
	const char *type = field_string(entry, "type");
	const char *operation = field_string(entry, "operation");
	double rate =
		report_per_clock(report, report_rate(report, type, operation));
	double decades = rate ? log10(rate) - CHART_LEAST_POWER : 0;
	double width = fmin(fmax(decades, 0), CHART_DECADES) * CHART_DECADE;
	bool is_slow = chart_is_slow(report, type, operation);
	char figure[48];

	if (!rate)
		return;
	fprintf(out,
		"<rect x=\"%d\" y=\"%zu\" width=\"%.1f\" height=\"%zu\" fill=\"%s\"/>\n",
		CHART_LEFT, y, width, height,
		is_slow ? CHART_SLOW_COLOUR : colour);
	snprintf(figure, sizeof(figure), "%.3g%s", rate,
		 is_slow ? " (slow)" : "");
	chart_text(out, CHART_LEFT + width + 4, y + height / 2 + 3,
		   "font-size=\"9\"", figure);
}

static void chart_frame(FILE *out, size_t rows)
{
	size_t bottom = CHART_TOP + rows * CHART_ROW;

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" font-family=\"sans-serif\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
		CHART_LEFT + (CHART_DECADES + 1) * CHART_DECADE,
		bottom + CHART_ROW);
	chart_text(out, CHART_LEFT, 20, "font-weight=\"bold\"",
		   "Operations for each compute unit and clock");
	for (int i = 0; i <= CHART_DECADES; i++) {
		int x = CHART_LEFT + i * CHART_DECADE;
		char figure[16];

		fprintf(out, "<path d=\"M%d %dV%zu\" stroke=\"#ddd\"/>\n", x,
			CHART_TOP - 4, bottom);
		snprintf(figure, sizeof(figure), "%g",
			 pow(10, CHART_LEAST_POWER + i));
		chart_text(out, x, CHART_TOP - 8, "text-anchor=\"middle\"",
			   figure);
	}
}

char *chart_draw(struct json_object *one, struct json_object *other)
{
	struct json_object *reports[] = { one, other }, *entry;
	size_t count = other ? 2 : 1, height = (CHART_ROW - 2) / count;
	size_t length, y = CHART_TOP;
	char *text, words[600];
	FILE *out = must_have(open_memstream(&text, &length));

	chart_frame(out, json_object_array_length(field_get(one, "instructions",
							    json_type_array)));
	for (size_t i = 0; i < count; i++) {
		snprintf(words, sizeof(words), "fill=\"%s\"", colours[i]);
		chart_text(out, CHART_LEFT, 38 + 16 * i, words,
			   report_text(report_device(reports[i]), "model"));
	}
	report_for_each(entry, one, "instructions") {
		snprintf(words, sizeof(words), "%s %s",
			 report_text(entry, "type"),
			 report_text(entry, "operation"));
		chart_text(out, CHART_LEFT - 6, y + 13, "text-anchor=\"end\"",
			   words);
		for (size_t i = 0; i < count; i++)
			chart_bar(out, reports[i], entry, y + i * height,
				  height, colours[i]);
		y += CHART_ROW;
	}
	fputs("</svg>\n", out);
	return must_have(fclose(out) ? NULL : text);
}
