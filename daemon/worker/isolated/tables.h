/* SPDX-License-Identifier: MIT */
/*
 * The most that the card's page tables can take for some spans of addresses. The
 * driver tells nobody, so this goes by their format, and counts each table once.
 */
#ifndef ISOLATED_TABLES_H
#define ISOLATED_TABLES_H

#include "libvgpu/base/util.h"

#define TABLES_LARGE_PAGE (2 * MIB)

enum span_pages {
	SPAN_NO_PAGES, /* it has no tables, or another span counts them */
	SPAN_ANY_PAGES,
	SPAN_LARGE_PAGES, /* if it starts and ends with one */
};

struct span {
	uint64_t space; /* spans have tables in common only if this is the same */
	uint64_t start, end;
	enum span_pages pages;
};

/* Each returns by how much the sum changes. */
uint64_t tables_add(const struct span *span);
uint64_t tables_remove(const struct span *span);
/* No span of that size adds more, wherever it lies. */
uint64_t tables_at_most(uint64_t bytes, enum span_pages pages);

#endif
