// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/nvidia/mappings.h"

struct range {
	uint64_t start, end;
	struct list mappings, ties;
};

struct mapping {
	uint64_t start, end;
	struct list link;
	struct uvm_card card;
	struct vidmem *memory;
};

static void *tree;

/* Ranges that overlap are equal. */
static int mappings_compare(const void *one, const void *other)
{
	const struct range *a = one, *b = other;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct range *mappings_find(uint64_t start, uint64_t end)
{
	struct range **found =
		tfind(&(struct range){ start, end }, &tree, mappings_compare);

	return found ? *found : NULL;
}

static void mapping_add(struct list *before, struct mapping model)
{
	struct mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping)
		return;
	*mapping = model;
	vidmem_get(mapping->memory);
	list_add_tail(&mapping->link, before);
}

static void mapping_free(struct mapping *mapping)
{
	list_del(&mapping->link);
	vidmem_put(mapping->memory);
	free(mapping);
}

static void range_free(struct range *range)
{
	struct mapping *mapping, *ahead;

	list_for_each_safe(mapping, ahead, &range->mappings, link)
		mapping_free(mapping);
	ties_cut(&range->ties);
	tdelete(range, &tree, mappings_compare);
	free(range);
}

void mappings_add_range(uint64_t base, uint64_t bytes)
{
	struct range *range;

	if (base + bytes <= base)
		return;
	/* The driver had room here, so these went with a file that was closed. */
	while ((range = mappings_find(base, base + bytes)))
		range_free(range);
	range = malloc(sizeof(*range));
	if (!range)
		return;
	*range = (struct range){ base, base + bytes };
	list_init(&range->mappings);
	list_init(&range->ties);
	if (!tsearch(range, &tree, mappings_compare))
		free(range);
}

void mappings_remove_range(uint64_t base)
{
	struct range *range = mappings_find(base, base + 1);

	if (range)
		range_free(range);
}

struct list *mappings_ties(uint64_t address)
{
	struct range *range = mappings_find(address, address + 1);

	return range ? &range->ties : NULL;
}

/* Leaves of @mapping what lies outside of @hole. */
static void mapping_cut(struct mapping *mapping, const struct mapping *hole)
{
	struct mapping head = *mapping, tail = *mapping;

	head.end = hole->start;
	tail.start = hole->end;
	if (head.start < head.end)
		mapping_add(&mapping->link, head);
	if (tail.start < tail.end)
		mapping_add(&mapping->link, tail);
	mapping_free(mapping);
}

void mappings_set(uint64_t base, uint64_t bytes, const struct uvm_card *card,
		  struct vidmem *memory)
{
	struct mapping new = { base, base + bytes, .card = *card,
			       .memory = memory };
	struct range *range = mappings_find(base, base + 1);
	struct mapping *mapping, *ahead;

	if (!range)
		return;
	list_for_each_safe(mapping, ahead, &range->mappings, link)
		if (mapping->start < new.end &&new.start < mapping->end &&
		    !memcmp(&mapping->card, card, sizeof(*card)))
			mapping_cut(mapping, &new);
	if (memory)
		mapping_add(&range->mappings, new);
}

void mappings_forked(void)
{
	tree = NULL;
}
