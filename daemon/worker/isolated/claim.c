// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/debt.h"
#include "libvgpu/nvidia/abi.h"

struct claim {
	struct claim_model model;
	struct claim_tie {
		struct tie tie;
		struct claim *claim;
	} ties[CLAIM_OWNERS];
};

static unsigned int claim_count;
static uint64_t claim_tables, claim_charged;

uint64_t claim_bytes(void)
{
	return claim_tables + (uint64_t)claim_count * CLAIM_RECORD_BYTES;
}

static uint64_t claim_due(uint64_t more)
{
	return (claim_bytes() + more) / CLAIM_STEP * CLAIM_STEP;
}

static bool claim_take(uint64_t bytes)
{
	return vgpu_account_take(&loop_account, bytes) ||
	       (debt_collect() && vgpu_account_take(&loop_account, bytes));
}

bool claim_has_room(struct tenant_call *call, uint64_t bytes,
		    enum span_pages pages)
{
	/* It may also cut another in two. */
	uint64_t due = claim_due(2 * CLAIM_RECORD_BYTES +
				 tables_at_most(bytes, pages));
	bool is_settled;

	if (claim_count + 2 > CLAIMS_MAX)
		return call_refuse(call, RM_STATUS_NO_MEMORY,
				   "too many mappings");
	if (due <= claim_charged)
		return true;
	is_settled = debt_is_settled();
	/* An mmap() has no status, and cannot wait. */
	if (!is_settled && call->status)
		return call_wait(call);
	if (!is_settled || !claim_take(due - claim_charged))
		return call_refuse(
			call, RM_STATUS_NO_MEMORY,
			"page tables that the quota has no room for");
	claim_charged = due;
	return true;
}

void claim_settle(void)
{
	uint64_t due = claim_due(0);

	if (due != claim_charged)
		vgpu_account_add(&loop_account, (int64_t)(due - claim_charged));
	claim_charged = due;
}

static void claim_free(struct claim *claim)
{
	for (size_t i = 0; i < CLAIM_OWNERS; i++)
		list_del(&claim->ties[i].tie.link);
	claim_tables -= tables_remove(&claim->model.span);
	claim_count--;
	free(claim);
}

static void claim_lose_owner(struct tie *tie)
{
	claim_free(container_of(tie, struct claim_tie, tie)->claim);
}

void claim_add(const struct claim_model *model)
{
	struct claim *claim = must_have(malloc(sizeof(*claim)));

	claim->model = *model;
	for (size_t i = 0; i < CLAIM_OWNERS; i++) {
		struct claim_tie *own = &claim->ties[i];

		*own = (struct claim_tie){ { .cut = claim_lose_owner }, claim };
		list_init(&own->tie.link);
		if (model->owners[i])
			list_add_tail(&own->tie.link, model->owners[i]);
	}
	claim_tables += tables_add(&model->span);
	claim_count++;
}

/* NULL unless @link ties a claim to its home. */
static struct claim *claim_at_home(const struct list *link)
{
	struct claim_tie *own = list_entry(link, struct claim_tie, tie.link);

	return own == &own->claim->ties[CLAIM_HOME] ? own->claim : NULL;
}

/* A range gets its own before any other. */
static struct claim *claim_find_own(const struct list *home)
{
	struct claim *claim = list_empty(home) ? NULL :
						 claim_at_home(home->next);

	return claim && !claim->model.is_mapping ? claim : NULL;
}

const struct claim_model *claim_of(const struct list *home)
{
	const struct claim *claim = claim_find_own(home);

	return claim ? &claim->model : NULL;
}

static void claim_set_span(struct claim *claim, struct span span)
{
	claim_tables += tables_add(&span);
	claim_tables -= tables_remove(&claim->model.span);
	claim->model.span = span;
}

void claim_fill(const struct list *home)
{
	struct claim *claim = claim_find_own(home);
	struct span span = claim->model.span;

	span.pages = SPAN_ANY_PAGES;
	claim_set_span(claim, span);
}

/* The first mapping from @link on that reaches into the span, or NULL. */
static struct claim *claim_next(const struct list *home,
				const struct list *link,
				const struct list *device, uint64_t start,
				uint64_t end)
{
	for (; link != home && start < end; link = link->next) {
		struct claim *claim = claim_at_home(link);

		if (claim && claim->model.is_mapping &&
		    claim->model.owners[CLAIM_DEVICE] == device &&
		    claim->model.span.start < end &&
		    start < claim->model.span.end)
			return claim;
	}
	return NULL;
}

static const struct list *claim_after(const struct claim *claim)
{
	return claim->ties[CLAIM_HOME].tie.link.next;
}

bool claim_overlaps(const struct list *home, const struct list *device,
		    uint64_t start, uint64_t end)
{
	return claim_next(home, home->next, device, start, end);
}

bool claim_may_cut(struct tenant_call *call, const struct list *home,
		   const struct list *device, uint64_t start, uint64_t end)
{
	const struct claim *claim =
		claim_next(home, home->next, device, start, end);

	return !claim || claim->model.span.start >= start ||
	       claim->model.span.end <= end ||
	       claim_has_room(call, 0, SPAN_NO_PAGES);
}

void claim_cut(struct list *home, const struct list *device, uint64_t start,
	       uint64_t end)
{
	struct claim *claim = claim_next(home, home->next, device, start, end);

	while (claim) {
		struct claim *ahead = claim_next(home, claim_after(claim),
						 device, start, end);
		struct claim_model head = claim->model, tail = claim->model;

		head.span.end = start;
		tail.span.start = end;
		if (head.span.start < head.span.end)
			claim_add(&head);
		if (tail.span.start < tail.span.end)
			claim_add(&tail);
		claim_free(claim);
		claim = ahead;
	}
}

void claim_cut_whole(struct list *home, const struct list *device,
		     uint64_t start)
{
	struct claim *claim =
		claim_next(home, home->next, device, start, start + 1);

	while (claim && claim->model.span.start != start)
		claim = claim_next(home, claim_after(claim), device, start,
				   start + 1);
	if (claim)
		claim_free(claim);
}
