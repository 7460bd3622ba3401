// SPDX-License-Identifier: MIT
/* Any bytes and any counters in a ring, as either side receives them. */
#include "libvgpu/wire/facts.h"
#include "libvgpu/wire/opencl.h"
#include "libvgpu/wire/stream.h"
#include "selftests/fuzz/fuzz.h"

static struct vgpu_rings rings;

/* What was accepted has one size, and all of it can be read. */
static void check_message(const struct vgpu_layouts *side,
			  const struct vgpu_header *message)
{
	struct vgpu_header *copy = malloc(message->bytes);

	assert(vgpu_message_bytes(side, message) == message->bytes);
	assert(vgpu_message_copy(side, message, copy)->bytes == message->bytes);
	free(copy);
}

static void feed(enum vgpu_side side, struct input input)
{
	bool is_worker = side == VGPU_SIDE_WORKER;
	const struct vgpu_layouts *in = is_worker ? &vgpu_cl_commands :
						    &vgpu_cl_replies;
	uint32_t lie = input_word(&input), step = 1 + input_byte(&input);
	struct vgpu_header *message;
	struct vgpu_stream stream;

	memset(rings.sides, 0, sizeof(rings.sides));
	input.left = MIN(input.left, VGPU_REPLY_RING_BYTES);
	memcpy(is_worker ? rings.commands : rings.replies, input.data,
	       input.left);
	vgpu_stream_init(&stream, &rings, side, NULL, in);
	for (size_t sent = 0; sent < input.left + step; sent += step) {
		stream.peer->written.value =
			sent < input.left ? sent : input.left + lie;
		while ((message = vgpu_stream_receive(&stream)))
			check_message(in, message);
		vgpu_stream_release(&stream);
	}
	vgpu_stream_uninit(&stream);
}

static void read_facts(const uint8_t *data, size_t bytes)
{
	static struct vgpu_fact_list facts;
	const char *value;
	size_t size;

	facts.bytes = MIN(bytes, sizeof(facts.data));
	memcpy(facts.data, data, facts.bytes);
	value = vgpu_facts_find(&facts, 1, &size);
	assert(!value || value + size <= facts.data + facts.bytes);
	assert(strlen(vgpu_facts_string(&facts, 1)) <= size);
	vgpu_facts_number(&facts, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	feed(VGPU_SIDE_WORKER, (struct input){ data, bytes });
	feed(VGPU_SIDE_CLIENT, (struct input){ data, bytes });
	read_facts(data, bytes);
	return 0;
}
