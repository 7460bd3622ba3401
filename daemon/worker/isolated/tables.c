// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/isolated/tables.h"
#include "daemon/worker/runtime/log.h"

#define TABLE_BYTES (4 * KIB)
/*
 * The lowest level has a second table, for pages of 64 KiB. A large page has neither,
 * but counts as that one: the driver may come to keep a record of it alone.
 */
#define TABLE_SECOND_BYTES 256

/* A table covers so many bits of an address, from the lowest level up. */
static const unsigned int tables_bits[] = { 21, 29, 38, 47, 56 };

/* A table at either end of a span, which others may lie in too. */
struct edge {
	struct edge_key {
		uint64_t space, level, index;
	} key;
	unsigned int spans;
};

static void *edges;

static int edge_compare(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct edge_key));
}

/* True for its first span. */
static bool edge_get(const struct edge_key *key)
{
	struct edge **found = tfind(key, &edges, edge_compare), *edge;

	if (found) {
		(*found)->spans++;
		return false;
	}
	edge = must_have(malloc(sizeof(*edge)));
	*edge = (struct edge){ *key, 1 };
	must_have(tsearch(edge, &edges, edge_compare));
	return true;
}

/* True for its last. */
static bool edge_put(const struct edge_key *key)
{
	struct edge *edge = *(struct edge **)tfind(key, &edges, edge_compare);

	if (--edge->spans)
		return false;
	tdelete(key, &edges, edge_compare);
	free(edge);
	return true;
}

static uint64_t table_bytes(size_t level, bool has_large_pages)
{
	if (level)
		return TABLE_BYTES;
	return TABLE_SECOND_BYTES + (has_large_pages ? 0 : TABLE_BYTES);
}

static uint64_t tables_walk(const struct span *span,
			    bool (*counts)(const struct edge_key *key))
{
	bool is_large = span->pages == SPAN_LARGE_PAGES &&
			!((span->start | span->end) % TABLES_LARGE_PAGE);
	uint64_t bytes = 0;

	if (span->pages == SPAN_NO_PAGES || span->end <= span->start)
		return 0;
	for (size_t level = 0; level < ARRAY_SIZE(tables_bits); level++) {
		struct edge_key first = { span->space, level,
					  span->start >> tables_bits[level] };
		struct edge_key last = { span->space, level,
					 (span->end - 1) >>
						 tables_bits[level] };
		uint64_t count = last.index - first.index + 1;

		if (level || !is_large) {
			count -= !counts(&first);
			count -= last.index != first.index && !counts(&last);
		}
		bytes += count * table_bytes(level, is_large);
	}
	return bytes;
}

uint64_t tables_add(const struct span *span)
{
	return tables_walk(span, edge_get);
}

uint64_t tables_remove(const struct span *span)
{
	return tables_walk(span, edge_put);
}

uint64_t tables_at_most(uint64_t bytes, enum span_pages pages)
{
	uint64_t sum = 0;

	if (pages == SPAN_NO_PAGES)
		return 0;
	for (size_t level = 0; level < ARRAY_SIZE(tables_bits); level++)
		sum += ((bytes >> tables_bits[level]) + 2) *
		       table_bytes(level, pages == SPAN_LARGE_PAGES);
	return sum;
}
