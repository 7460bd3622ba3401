// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "daemon/vgpud/metrics/series.h"

#define SERIES_HEAD "# HELP %s %s\n# TYPE %s %s\n"

void series_head(struct evbuffer *out, const char *name, const char *help)
{
	evbuffer_add_printf(out, SERIES_HEAD, name, help, name,
			    strstr(name, "_total") ? "counter" : "gauge");
}

void series_head_histogram(struct evbuffer *out, const char *name,
			   const char *help)
{
	evbuffer_add_printf(out, SERIES_HEAD, name, help, name, "histogram");
}

void series_label(struct evbuffer *out, const char *name, const char *value)
{
	struct error clean;

	error_format(&clean, "%s", value ?: "");
	evbuffer_add_printf(out, ",%s=\"", name);
	for (const char *at = clean.text; *at; at++) {
		if (*at == '"' || *at == '\\')
			evbuffer_add(out, "\\", 1);
		evbuffer_add(out, at, 1);
	}
	evbuffer_add(out, "\"", 1);
}

void series_close_real(struct evbuffer *out, double value)
{
	evbuffer_add_printf(out, "} %.15g\n", value);
}

void series_close(struct evbuffer *out, uint64_t value, uint64_t per_unit)
{
	if (per_unit == 1)
		evbuffer_add_printf(out, "} %" PRIu64 "\n", value);
	else
		series_close_real(out, (double)value / (double)per_unit);
}
