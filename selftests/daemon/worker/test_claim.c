// SPDX-License-Identifier: MIT
/* An isolated tenant's claims, against a model that marks each table that it needs. */
#include <string.h>

#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/debt.h"
#include "libvgpu/nvidia/abi.h"
#include "selftests/lib/seeded.h"

#define ROUNDS 4000
#define HOMES 4 /* two in each space, one after the other */
#define OWNERS 8
#define PAGE (4 * KIB)
#define HOME_BYTES (2 * GIB)
/* Tables of all levels end within the first. */
#define BASE ((1ULL << 56) - HOME_BYTES / 2)
#define LEAVES (2 * HOME_BYTES / TABLES_LARGE_PAGE)

struct vgpu_account loop_account;

static struct list homes[HOMES], owners[OWNERS];
static struct claim_model mappings[2 * ROUNDS];
static size_t mapping_count;
static uint64_t quota, charged, lent;
static bool has_orphans;
static uint32_t status;
static struct tenant_call call = { .status = &status };

bool vgpu_account_take(struct vgpu_account *account, uint64_t bytes)
{
	if (charged + lent + bytes > quota)
		return false;
	charged += bytes;
	return true;
}

void vgpu_account_add(struct vgpu_account *account, int64_t bytes)
{
	charged += bytes;
}

bool debt_is_settled(void)
{
	return !has_orphans;
}

bool debt_collect(void)
{
	bool has_any = lent;

	lent = 0;
	return has_any;
}

bool call_refuse(struct tenant_call *refused, uint32_t why, const char *format,
		 ...)
{
	status = why;
	return false;
}

bool call_wait(struct tenant_call *waiting)
{
	waiting->is_waiting = true;
	return false;
}

void *must_have(void *pointer)
{
	if (!pointer)
		abort();
	return pointer;
}

static uint64_t model_tables(uint64_t space)
{
	static const unsigned int bits[] = { 21, 29, 38, 47, 56 };
	bool is_needed[ARRAY_SIZE(bits)][LEAVES] = { 0 };
	uint64_t bytes = 0;

	for (size_t i = 0; i < mapping_count; i++) {
		const struct span *span = &mappings[i].span;
		bool is_large = span->pages == SPAN_LARGE_PAGES;

		for (uint64_t at = span->start >> 21 << 21;
		     span->space == space && at < span->end; at += 2 * MIB) {
			bytes += is_large ? 256 : 0;
			for (size_t n = is_large; n < ARRAY_SIZE(bits); n++) {
				bool *table = &is_needed[n][(at >> bits[n]) -
							    (BASE >> bits[n])];

				bytes += *table ? 0 : PAGE + (n ? 0 : 256);
				*table = true;
			}
		}
	}
	return bytes;
}

static void model_cut(const struct list *home, uint64_t start, uint64_t end)
{
	for (size_t i = mapping_count; i--;) {
		struct claim_model head = mappings[i], tail = head;

		if (head.owners[CLAIM_HOME] != home || head.span.end <= start ||
		    head.span.start >= end)
			continue;
		mappings[i] = mappings[--mapping_count];
		head.span.end = start;
		tail.span.start = end;
		if (head.span.start < start)
			mappings[mapping_count++] = head;
		if (tail.span.end > end)
			mappings[mapping_count++] = tail;
	}
}

static struct claim_model choose(void)
{
	uint64_t home = seeded_between(0, HOMES - 1);
	uint64_t unit = seeded_between(0, 1) ? PAGE : TABLES_LARGE_PAGE;
	uint64_t bytes = unit * seeded_between(1, 1 << seeded_between(0, 8));
	uint64_t start = BASE + home % 2 * HOME_BYTES +
			 unit * seeded_between(0, (HOME_BYTES - bytes) / unit);
	bool is_large = unit != PAGE && !seeded_between(0, 2);

	return (struct claim_model){
		{ home / 2, start, start + bytes,
		  is_large ? SPAN_LARGE_PAGES : SPAN_ANY_PAGES },
		true,
		{ &homes[home], &owners[seeded_between(0, OWNERS - 1)],
		  &owners[seeded_between(0, OWNERS - 1)] }
	};
}

/* The driver refuses that. */
static bool cuts_a_large_page(const struct claim_model *hole)
{
	for (size_t i = 0; i < mapping_count; i++)
		if (mappings[i].span.pages == SPAN_LARGE_PAGES &&
		    mappings[i].span.space == hole->span.space &&
		    mappings[i].span.start < hole->span.end &&
		    mappings[i].span.end > hole->span.start)
			return (hole->span.start | hole->span.end) % (2 * MIB);
	return false;
}

static void cut(const struct claim_model *hole)
{
	struct list *home = hole->owners[CLAIM_HOME];

	claim_cut(home, NULL, hole->span.start, hole->span.end);
	model_cut(home, hole->span.start, hole->span.end);
	assert_false(
		claim_overlaps(home, NULL, hole->span.start, hole->span.end));
}

static bool map(struct claim_model new)
{
	uint64_t bytes = new.span.end - new.span.start, before;

	if (!claim_has_room(&call, bytes, new.span.pages))
		return false;
	cut(&new);
	before = claim_bytes();
	claim_add(&new);
	mappings[mapping_count++] = new;
	assert_true(claim_bytes() - before <=
		    CLAIM_RECORD_BYTES + tables_at_most(bytes, new.span.pages));
	return true;
}

static void unmap(const struct claim_model *hole)
{
	if (claim_may_cut(&call, hole->owners[CLAIM_HOME], NULL,
			  hole->span.start, hole->span.end))
		cut(hole);
}

static void unmap_whole(size_t i)
{
	claim_cut_whole(mappings[i].owners[CLAIM_HOME], NULL,
			mappings[i].span.start);
	mappings[i] = mappings[--mapping_count];
}

static void end_owner(struct list *owner)
{
	ties_cut(owner);
	for (size_t i = mapping_count; i--;)
		if (memmem(mappings[i].owners, sizeof(mappings[i].owners),
			   &owner, sizeof(struct list *)))
			mappings[i] = mappings[--mapping_count];
}

static int start(void **state)
{
	for (size_t i = 0; i < HOMES; i++)
		list_init(&homes[i]);
	for (size_t i = 0; i < OWNERS; i++)
		list_init(&owners[i]);
	quota = UINT64_MAX / 2;
	status = 0;
	return 0;
}

static int finish(void **state)
{
	for (size_t i = 0; i < HOMES; i++)
		end_owner(&homes[i]);
	claim_settle();
	for (size_t i = 0; i < OWNERS; i++)
		assert_true(list_empty(&owners[i]));
	return claim_bytes() || charged;
}

static void test_any_order_leaves_what_the_model_has(void **state)
{
	unsigned int refusals = 0;

	quota = 3 * CLAIM_STEP;
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t choice = seeded_between(0, 399);
		struct claim_model some = choose();

		if (!choice)
			end_owner(some.owners[seeded_between(0, 2)]);
		else if (choice < 20 && mapping_count)
			unmap_whole(seeded_between(0, mapping_count - 1));
		else if (cuts_a_large_page(&some))
			continue;
		else if (choice < 60)
			unmap(&some);
		else
			refusals += !map(some);
		claim_settle();
		assert_int_equal(claim_bytes(),
				 model_tables(0) + model_tables(1) +
					 mapping_count * CLAIM_RECORD_BYTES);
		assert_in_range(claim_bytes() - charged, 0, CLAIM_STEP - 1);
		assert_true(charged <= quota);
	}
	assert_in_range(refusals, 1, ROUNDS * 3 / 4);
	assert_int_equal(status, RM_STATUS_NO_MEMORY);
}

static void test_at_the_bound_only_a_cut_in_two_is_refused(void **state)
{
	struct claim_model one = { { 0, 0, 3 * PAGE }, true, { homes } };
	unsigned int count = 0;

	for (; claim_has_room(&call, 0, SPAN_NO_PAGES); count++) {
		claim_add(&one);
		one.owners[CLAIM_HOME] = &homes[1];
	}
	assert_int_equal(count, CLAIMS_MAX - 1);
	assert_int_equal(status, RM_STATUS_NO_MEMORY);
	assert_false(claim_may_cut(&call, homes, NULL, PAGE, 2 * PAGE));
	assert_true(claim_may_cut(&call, homes, NULL, 0, 2 * PAGE));
	assert_true(claim_may_cut(&call, homes, NULL, PAGE, 3 * PAGE));
	claim_cut_whole(homes, NULL, 0);
	assert_true(claim_has_room(&call, 0, SPAN_NO_PAGES));
}

static void test_a_mapping_goes_only_by_its_device_and_start(void **state)
{
	claim_add(&(struct claim_model){
		{ 0, 0, 2 * PAGE }, true, { homes, [CLAIM_DEVICE] = owners } });
	claim_cut(homes, &owners[1], 0, 2 * PAGE);
	claim_cut_whole(homes, &owners[1], 0);
	claim_cut_whole(homes, owners, PAGE);
	assert_int_equal(claim_bytes(), CLAIM_RECORD_BYTES);
	claim_cut_whole(homes, owners, 0);
	assert_int_equal(claim_bytes(), 0);
}

static void test_shared_memory_is_settled_first(void **state)
{
	struct tenant_call by_mmap = { 0 };

	lent = quota;
	has_orphans = true;
	assert_false(claim_has_room(&call, GIB, SPAN_ANY_PAGES));
	assert_true(call.is_waiting && !status);
	assert_false(claim_has_room(&by_mmap, GIB, SPAN_ANY_PAGES));
	assert_true(!by_mmap.is_waiting && status);
	has_orphans = false;
	assert_true(claim_has_room(&call, GIB, SPAN_ANY_PAGES));
	assert_int_equal(charged, CLAIM_STEP);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_any_order_leaves_what_the_model_has),
		TEST(test_at_the_bound_only_a_cut_in_two_is_refused),
		TEST(test_a_mapping_goes_only_by_its_device_and_start),
		TEST(test_shared_memory_is_settled_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
