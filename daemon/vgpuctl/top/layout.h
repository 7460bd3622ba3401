/* SPDX-License-Identifier: MIT */
/* A report of the meter, as lines of a given width. */
#ifndef VGPUCTL_TOP_LAYOUT_H
#define VGPUCTL_TOP_LAYOUT_H

#include "daemon/vgpuctl/top/line.h"
#include "daemon/vgpuctl/top/meter.h"

/* The summary and the columns' titles, which do not scroll */
#define LAYOUT_HEAD_LINES 2

enum layout_order {
	LAYOUT_BY_NAME,
	LAYOUT_BY_BUSY,
	LAYOUT_BY_MEMORY,
	LAYOUT_ORDERS
};

extern const char *const layout_order_names[LAYOUT_ORDERS];

/* Sorts the report's vGPUs: by device, and then by @order. */
void layout_sort(struct json_object *report, enum layout_order order);

size_t layout_count_lines(const struct json_object *report);

/*
 * Calls @put with each line of a sorted report. A narrow screen loses the
 * columns that matter least; with @columns of 0, nothing is lost.
 */
void layout_draw(const struct json_object *report, int columns,
		 void (*put)(const struct line *line, size_t index, void *data),
		 void *data);

#endif
