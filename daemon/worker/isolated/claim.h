/* SPDX-License-Identifier: MIT */
/*
 * What the driver keeps for one of the tenant's mappings or ranges of addresses: a
 * record, and page tables. All claims together are charged to the quota, in whole
 * steps. One lasts until it is cut out, or any of its owners ends.
 */
#ifndef ISOLATED_CLAIM_H
#define ISOLATED_CLAIM_H

#include "daemon/worker/isolated/call.h"
#include "daemon/worker/isolated/tables.h"
#include "libvgpu/nvidia/tie.h"

#define CLAIMS_MAX 262144
#define CLAIM_RECORD_BYTES KIB
/* Less than this is not charged, so that few mappings cost a call to the mediator. */
#define CLAIM_STEP (2 * MIB)

enum claim_owner {
	CLAIM_HOME, /* the range that it is, or lies in */
	CLAIM_SPACE,
	CLAIM_MEMORY,
	CLAIM_DEVICE, /* through which it was mapped */
	CLAIM_OWNERS
};

/* Each owner is known by its list of ties, and any but the first may be NULL. */
struct claim_model {
	struct span span;
	bool is_mapping;
	struct list *owners[CLAIM_OWNERS];
};

/*
 * Before the driver is asked for one more, with a span of @bytes. Fails as the
 * functions of call.h do.
 */
bool claim_has_room(struct tenant_call *call, uint64_t bytes,
		    enum span_pages pages);
/* After each call. It gives back the room that was left over, or owes what lacked. */
void claim_settle(void);

void claim_add(const struct claim_model *model);
/* That of the range @home itself, or NULL. */
const struct claim_model *claim_of(const struct list *home);
/* It has tables from now on. */
void claim_fill(const struct list *home);

/* These take the mappings in @home that were made through @device. */

/* Whether any reaches into that span. */
bool claim_overlaps(const struct list *home, const struct list *device,
		    uint64_t start, uint64_t end);
/* To cut one in two takes room, and no other cut is refused. Fails as call.h says. */
bool claim_may_cut(struct tenant_call *call, const struct list *home,
		   const struct list *device, uint64_t start, uint64_t end);
/* Leaves of each what lies outside. */
void claim_cut(struct list *home, const struct list *device, uint64_t start,
	       uint64_t end);
/* Ends one that starts there. */
void claim_cut_whole(struct list *home, const struct list *device,
		     uint64_t start);

/* What all of them come to. */
uint64_t claim_bytes(void);

#endif
