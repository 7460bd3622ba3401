/* SPDX-License-Identifier: MIT */
/* The table that allowed.txt describes. */
#ifndef ISOLATED_ALLOWED_H
#define ISOLATED_ALLOWED_H

#include "libvgpu/base/util.h"

#define ALLOWED_ANY_SIZE UINT32_MAX
#define ALLOWED_RULES_MAX 4

enum allowed_kind {
	ALLOWED_ESCAPE,
	ALLOWED_CONTROL,
	ALLOWED_CLASS,
	ALLOWED_UVM,
};

struct rule {
	enum {
		RULE_NONE,
		RULE_CLIENT,
		RULE_CARD,
		RULE_FILE,
		RULE_LONG_FILE,
		RULE_EXPORT,
		RULE_NULL,
		RULE_LIST,
		RULE_STATUS,
		RULE_WITH,
		RULE_WITHOUT,
	} kind;
	uint16_t offset, count_offset;
	uint32_t value; /* the size of a list's item, or a mask */
};

struct allowed {
	enum allowed_kind kind;
	uint32_t number;
	const char *name;
	uint16_t first_branch, last_branch;
	uint32_t bytes;
	bool is_ignored, is_refused, lists_cards;
	struct rule rules[ALLOWED_RULES_MAX];
};

extern const struct allowed allowed_calls[];
extern const size_t allowed_count;

#endif
