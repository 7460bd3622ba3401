// SPDX-License-Identifier: MIT
/*
 * An isolated tenant's worker, given calls of every kind in its table with any
 * contents. This file is its client, its loop and its mediator. The worker is its
 * own sibling, under other names. When the tenant has closed everything, all of its
 * quota and its windows must have come back.
 */
#include <errno.h>
#include <setjmp.h>

#include "daemon/worker/isolated/allowed.h"
#include "daemon/worker/isolated/backend.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/debt.h"
#include "daemon/worker/isolated/node.h"
#include "daemon/worker/isolated/registry.h"
#include "daemon/worker/isolated/sibling.h"
#include "selftests/fuzz/rm.h"

#define QUOTA (64 * MIB)
#define WINDOW 2
#define WINDOW_BYTES (2 * MIB)
#define CALLS_MAX 64
#define ARGUMENT 0x1000
/* Of each piece, so many words at the start and at the end come from the input. */
#define WORDS 24
/* The bits in which a sibling's keys and clients differ from the worker's own */
#define SIBLING_RANK 1
#define SIBLING_CLIENT 8
#define GET_EXPORT_INFO 0x3d08

enum {
	CONTROL_FILE = 1,
	CARD_FILE,
	SPARE_FILE,
	UVM_FILE
};

#define DELIVER(name, NAME, ...)                                            \
	backend.handle(&(struct vgpu_##name){ .header.opcode = VGPU_##NAME, \
					      __VA_ARGS__ }                 \
				.header)

struct vgpu_endpoint loop_end;
struct vgpu_gate loop_gate;
struct vgpu_account loop_account;

static struct loop_backend backend;
static jmp_buf escape;
static uint64_t charged;
static int lent; /* offers that have not come back */
static int status;
static struct vgpu_nv_range need;
static const void *params; /* of the next control, unless the input has them */
static struct job *listener;
static bool is_siblings, sibling_lives;
static uint64_t now;

typeof(sibling_ask) __real_sibling_ask, __wrap_sibling_ask;
typeof(registry_is_taken) __wrap_registry_is_taken;
typeof(registry_rank_of_client) __wrap_registry_rank_of_client;

bool __wrap_sibling_ask(int rank, const struct question *question,
			struct answer *answer, int *fd)
{
	struct question own = *question;

	own.key ^= own.key ? SIBLING_RANK : 0;
	own.client ^= SIBLING_CLIENT;
	if (__real_sibling_ask(registry.rank, &own, answer, fd))
		return true;
	listener->done(listener);
	return false;
}

bool __wrap_registry_is_taken(int rank)
{
	return sibling_lives;
}

int __wrap_registry_rank_of_client(uint32_t client)
{
	return client & SIBLING_CLIENT ? registry.rank ^ SIBLING_RANK : -1;
}

int __wrap_vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
			     struct vgpu_window *window, void **address);

int __wrap_vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
			     struct vgpu_window *window, void **address)
{
	window->bytes = WINDOW_BYTES;
	*address = calloc(1, WINDOW_BYTES);
	return 0;
}

static int mediate(struct vgpu_endpoint *end, unsigned int cmd, void *arg)
{
	const struct vgpu_charge *charge = arg;

	if (cmd == VGPU_IOC_CHARGE_MEMORY) {
		if (charge->bytes > QUOTA - charged)
			return -EDQUOT;
		charged += charge->bytes;
	} else if (cmd == VGPU_IOC_UNCHARGE_MEMORY) {
		assert(charge->bytes <= charged);
		charged -= charge->bytes;
	}
	return 0;
}

void log_fatal(const char *format, ...)
{
	longjmp(escape, 1);
}

void log_error(const char *format, ...)
{
}

void *must_have(void *pointer)
{
	assert(pointer);
	return pointer;
}

void loop_observe(const struct loop_observer *observer)
{
}

void loop_start_job(struct job *job)
{
	listener = job;
}

void loop_run(int fd, const struct loop_backend *served)
{
	backend = *served;
	longjmp(escape, 1);
}

void loop_expect_silence(void)
{
}

void loop_send(const struct vgpu_header *reply)
{
	const struct vgpu_wire_result *result = (const void *)reply;

	lent -= reply->opcode == VGPU_NV_UNUSED;
	if (reply->opcode != VGPU_WIRE_RESULT)
		return;
	status = result->status;
	if (status > 0)
		memcpy(&need, result->data, sizeof(need));
}

void loop_send_from_outside(const struct vgpu_header *reply)
{
	abort();
}

static const struct allowed *choose(struct input *input, enum allowed_kind kind)
{
	const struct allowed *first = allowed_calls;
	size_t count = 1;

	while (first->kind != kind)
		first++;
	while (first + count < allowed_calls + allowed_count &&
	       first[count].kind == kind)
		count++;
	return &first[input_byte(input) % count];
}

/* @start has the first @known bytes, if it is not NULL. */
static uint8_t *add_piece(uint8_t *end, struct input *input,
			  struct vgpu_nv_range range, const void *start,
			  size_t known)
{
	uint32_t *words = mempcpy(end, &range, sizeof(range));
	size_t count = ALIGN_UP(range.bytes, 8) / 4;

	memset(words, 0, 4 * count);
	for (size_t i = 0; !start && i < count; i++)
		if (i < WORDS || i + WORDS / 4 >= count)
			words[i] = input_word(input);
	if (start)
		memcpy(words, start, MIN(known, range.bytes));
	return (uint8_t *)(words + count);
}

static uint64_t offer(struct input *input, uint32_t *lacks_window,
		      uint64_t *offset)
{
	*lacks_window = need.bytes > WINDOW_BYTES;
	*offset = input_byte(input) == UINT8_MAX ? input_word(input) : 0;
	lent += !*lacks_window;
	return *lacks_window ? 0 : need.bytes;
}

/* A file's descriptor is its id, less one. */
static void name_file(struct vgpu_nv_call *message)
{
	const struct node *node = node_find(need.address + 1);

	message->descriptor = (int)need.address;
	message->key = node ? node->key ^ (is_siblings * SIBLING_RANK) : 0;
}

static void finish_waiting(void)
{
	for (int i = 0; backend.full(); i++) {
		assert(i < 8);
		/* Or a debt that the quota cannot hold would cost real time. */
		sibling_lives |= i;
		backend.advance(now);
	}
}

static void call(struct input *input, uint32_t file, uint32_t request,
		 const void *arg, size_t bytes)
{
	static _Alignas(8)
		uint8_t pieces[VGPU_NV_PIECES_MAX * (VGPU_NV_PIECE_MAX + 16)];
	struct vgpu_nv_call message = { .header.opcode = VGPU_NV_CALL,
					.ticket = 1,
					.file = file,
					.request = request,
					.argument = ARGUMENT,
					.pieces = pieces,
					.descriptor = -1,
					.window = WINDOW };

	for (int round = 0;; round++) {
		assert(round < VGPU_NV_ROUNDS_MAX);
		backend.handle(&message.header);
		finish_waiting();
		message.bytes = 0;
		if (status <= 0)
			return;
		if (status == VGPU_NV_NEEDS_FILE)
			name_file(&message);
		else if (status != VGPU_NV_NEEDS_PIECE)
			message.bytes = offer(input, &message.lacks_window,
					      &message.offset);
		else
			message.pieces_count =
				add_piece(pieces + message.pieces_count, input,
					  need, round ? params : arg,
					  round ? need.bytes : bytes) -
				pieces;
	}
}

#define CALL(input, request, ...) \
	call(input, CONTROL_FILE, request, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static void map(struct input *input)
{
	struct vgpu_nv_map message = { .header.opcode = VGPU_NV_MAP,
				       .ticket = 1,
				       .window = WINDOW };

	message.file = input_word(input);
	message.map_offset = input_word(input);
	message.map_bytes = input_word(input);
	backend.handle(&message.header);
	if (status <= 0)
		return;
	message.bytes = offer(input, &message.lacks_window, &message.offset);
	backend.handle(&message.header);
}

static void make(struct input *input)
{
	struct rm_alloc alloc = { { 1, .params = 2 * ARGUMENT } };

	alloc.request.parent = input_word(input);
	alloc.request.object = input_word(input);
	alloc.request.class = choose(input, ALLOWED_CLASS)->number;
	CALL(input, RM_ALLOC, alloc);
}

static void control(struct input *input)
{
	const struct allowed *allowed = choose(input, ALLOWED_CONTROL);
	struct rm_control request = { 1, .command = allowed->number,
				      .params = 2 * ARGUMENT };

	request.object = input_word(input);
	request.bytes = allowed->bytes == ALLOWED_ANY_SIZE ? input_word(input) :
							     allowed->bytes;
	CALL(input, RM_CONTROL, request);
}

#define CONTROL(input, command, ...)                                       \
	do {                                                               \
		params = &(__VA_ARGS__);                                   \
		CALL(input, RM_CONTROL,                                    \
		     ((struct rm_control){ 1, 1, command, 0, 2 * ARGUMENT, \
					   sizeof(__VA_ARGS__) }));        \
	} while (0)

/* Chance would seldom make an export, and then an import of it. */
static void pass(struct input *input)
{
	uint8_t how = input_byte(input), first = input_byte(input) % 8;
	uint32_t second = input_word(input), handle = first ?: 3;
	uint16_t count = 1 + input_word(input), index = input_word(input);
	int fd = how & 8 ? CONTROL_FILE - 1 : SPARE_FILE - 1;

	is_siblings = how & 16;
	sibling_lives = how & 32;
	if (how % 8 == 0)
		CONTROL(input, RM_CLIENT_EXPORT,
			(struct rm_export){ .object = handle, .fd = fd });
	else if (how % 8 == 1)
		CONTROL(input, RM_CLIENT_EXPORT_MANY,
			(struct rm_export_many){ fd,
						 2,
						 how,
						 { 0 },
						 { handle, second },
						 count,
						 index });
	else if (how % 8 == 2)
		CONTROL(input, RM_CLIENT_IMPORT,
			(struct rm_import){ fd, .parent = 2,
					    .object = handle });
	else if (how % 8 == 3)
		CONTROL(input, RM_CLIENT_IMPORT_MANY,
			(struct rm_import_many){
				fd,
				2,
				{ handle, second },
				{ RM_IMPORT_VIDEO_MEMORY, how >> 7 },
				count,
				index });
	else if (how % 8 == 4)
		CONTROL(input, GET_EXPORT_INFO, (int[20]){ fd });
	else if (how % 8 == 5)
		CALL(input, RM_DUPLICATE,
		     ((struct rm_duplicate){ 1, 2, handle, 1 ^ SIBLING_CLIENT,
					     second ?: 3 }));
	else if (how % 8 == 6)
		CALL(input, RM_FREE, ((struct rm_free){ 1, 2, handle }));
	else
		debt_review(now += NSEC_PER_SEC);
}

/* Nor would it make a range, map something there, and then unmap a part of that. */
static void place(struct input *input)
{
	uint8_t how = input_byte(input);
	uint32_t home = 4 + how / 8 % 4, memory = input_byte(input) % 8;
	uint64_t address = (uint64_t)input_byte(input) << (12 + how / 32 * 4);
	uint64_t bytes = (uint64_t)input_byte(input) << (12 + how / 32 * 3);
	struct rm_memory_params range = { .flags = input_word(input),
					  .bytes = bytes,
					  .address = address };
	const struct {
		struct rm_map_for_card start;
		uint64_t unused, address, status;
	} rm = { { 1, 2, home, memory, 0, bytes }, .address = address };
	const struct uvm_map uvm = { address,  bytes,	    .count = 1,
				     .fd = -1, .client = 1, .memory = memory };
	const struct uvm_unmap hole = { address, bytes, card.uuid };

	params = &range;
	if (how % 8 < 2)
		CALL(input, RM_ALLOC,
		     ((struct rm_alloc){ { 1, 2, home,
					   how % 8 ? RM_CLASS_ADDRESSES :
						     RM_CLASS_RESERVATION,
					   2 * ARGUMENT } }));
	else if (how % 8 < 4)
		CALL(input, _IOW(0, RM_MAP_FOR_CARD_NUMBER, rm), rm);
	else if (how % 8 == 4)
		CALL(input,
		     _IOW(0, RM_UNMAP_FOR_CARD_NUMBER,
			  struct rm_unmap_for_card),
		     ((struct rm_unmap_for_card){ 1, 2, home, 0, 0, address,
						  bytes }));
	else if (how % 8 == 5)
		call(input, UVM_FILE, UVM_CALL_MAKE_RANGE, &uvm, sizeof(uvm));
	else if (how % 8 == 6)
		call(input, UVM_FILE, UVM_CALL_MAP, &uvm, sizeof(uvm));
	else
		call(input, UVM_FILE, UVM_CALL_UNMAP, &hole, sizeof(hole));
}

static void step(struct input *input)
{
	uint8_t choice = input_byte(input);
	const struct allowed *allowed;
	uint32_t word = input_word(input);

	driver.refuses = choice >= 240;
	params = NULL;
	is_siblings = false;
	switch (choice % 10) {
	case 0:
		return make(input);
	case 1:
		return word ? place(input) : make(input);
	case 2:
		return word ? pass(input) : control(input);
	case 3:
	case 4:
		allowed = choose(input, ALLOWED_ESCAPE);
		return call(input, CONTROL_FILE,
			    _IOC(_IOC_WRITE, 0, allowed->number,
				 allowed->bytes == ALLOWED_ANY_SIZE ?
					 word & _IOC_SIZEMASK :
					 allowed->bytes),
			    NULL, 0);
	case 5:
		return call(input, UVM_FILE, choose(input, ALLOWED_UVM)->number,
			    NULL, 0);
	case 6:
		return map(input);
	case 7:
		return DELIVER(nv_unmap, NV_UNMAP, .address = word,
			       .bytes = input_word(input));
	case 8:
		return DELIVER(nv_open, NV_OPEN, .id = 1 + word % SPARE_FILE,
			       .node = choice / 10 + 240);
	default:
		word = MIN(word % 128, input->left);
		DELIVER(nv_call, NV_CALL, .file = CONTROL_FILE,
			.request = RM_FREE, .argument = ARGUMENT,
			.pieces = input->data, .pieces_count = word);
	}
}

/* A client, its device, and video memory, with the handles 1, 2 and 3 */
static void play(struct input *input)
{
	struct input device = { &(uint8_t){ 97 }, 1 };
	uint8_t size[17] = { [16] = 4 + 18 * 11 };
	struct input memory = { size, sizeof(size) };

	DELIVER(nv_open, NV_OPEN, .id = CONTROL_FILE,
		.node = VGPU_NV_NODE_CONTROL);
	DELIVER(nv_open, NV_OPEN, .id = CARD_FILE);
	DELIVER(nv_open, NV_OPEN, .id = SPARE_FILE,
		.node = VGPU_NV_NODE_CONTROL);
	CALL(input, RM_ALLOC,
	     (struct rm_alloc){ .request.class = RM_CLASS_CLIENT });
	CALL(&device, RM_ALLOC,
	     ((struct rm_alloc){ { 1, 1, 2, RM_CLASS_DEVICE, 2 * ARGUMENT } }));
	CALL(&memory, RM_ALLOC,
	     ((struct rm_alloc){
		     { 1, 2, 3, RM_CLASS_VIDEO_MEMORY, 2 * ARGUMENT } }));
	assert(charged);
	for (int i = 0; input->left && i < CALLS_MAX; i++)
		step(input);
	assert(claim_bytes() < QUOTA + 2 * CLAIM_STEP);
}

static void clear_out(void)
{
	struct input none = { 0 };

	params = NULL;
	sibling_lives = true;
	for (uint32_t id = CONTROL_FILE; id < UVM_FILE; id++)
		DELIVER(wire_release, WIRE_RELEASE, .id = id);
	for (size_t i = 0; i < DRIVER_RANGES_MAX; i++)
		if (driver.ranges[i].bytes)
			call(&none, UVM_FILE, UVM_CALL_FREE, &driver.ranges[i],
			     sizeof(driver.ranges[i]));
	for (int i = 0; debt_review(now += NSEC_PER_SEC) != VGPU_FOREVER; i++)
		assert(i < CALLS_MAX);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const struct vgpu_endpoint_ops ops = { mediate };
	static const struct vgpu_status page = { .lease.flags =
							 VGPU_LEASE_STEERED };
	struct input none = { 0 };

	loop_end = (struct vgpu_endpoint){ .ops = &ops, .status = &page };
	loop_account.end = &loop_end;
	now = vgpu_now_ns();
	setenv("XDG_CACHE_HOME", getenv("TMPDIR") ?: "/tmp", 1);
	isolated_open("", "00000000-0000-0000-0000-000000000000", NULL);
	if (!setjmp(escape))
		isolated_serve(-1, 0);
	driver.is_tenants = true;
	DELIVER(nv_hello, NV_HELLO, .ticket = 1, .major = VGPU_NV_MAJOR);
	assert(!status && listener);
	DELIVER(wire_attach_window, WIRE_ATTACH_WINDOW, .window = WINDOW);
	DELIVER(nv_open, NV_OPEN, .id = UVM_FILE, .node = VGPU_NV_NODE_UVM);
	call(&none, UVM_FILE, UVM_CALL_INITIALIZE, NULL, 0);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	volatile bool ended = false;

	driver.refuses = false;
	/* A real worker exits at a protocol error, so what it held is lost. */
	if (setjmp(escape))
		ended = true;
	else
		play(&(struct input){ data, bytes });
	clear_out();
	assert(!charged && !claim_bytes() && (ended || !lent));
	lent = 0;
	return 0;
}
