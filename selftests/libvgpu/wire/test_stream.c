// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "libvgpu/wire/opencl.h"
#include "libvgpu/wire/region.h"
#include "libvgpu/wire/stream.h"
#include "selftests/lib/seeded.h"

static struct vgpu_rings rings;
static struct vgpu_stream client, worker;
static uint8_t noise[3 * VGPU_COMMAND_RING_BYTES];

static int reset(void **state)
{
	vgpu_stream_uninit(&client);
	vgpu_stream_uninit(&worker);
	memset(rings.sides, 0, sizeof(rings.sides));
	vgpu_stream_init(&client, &rings, VGPU_SIDE_CLIENT, &vgpu_cl_commands,
			 &vgpu_cl_replies);
	vgpu_stream_init(&worker, &rings, VGPU_SIDE_WORKER, &vgpu_cl_replies,
			 &vgpu_cl_commands);
	return 0;
}

static void send_fill(uint32_t number, size_t bytes)
{
	struct vgpu_cl_fill fill = { .header.opcode = VGPU_CL_FILL,
				     .memory = number,
				     .pattern = noise + number % 100,
				     .pattern_count = bytes };

	assert_false(vgpu_stream_send(&client, &fill.header));
}

static void messages_of_any_size_arrive_whole_and_in_order(void **state)
{
	size_t sizes[2000] = { 0 };
	uint32_t sent = 0, received = 0;

	seeded_fill(noise, sizeof(noise));
	while (received < ARRAY_SIZE(sizes)) {
		const struct vgpu_cl_fill *fill;

		if (sent < ARRAY_SIZE(sizes) && !seeded_between(0, 2)) {
			sizes[sent] = seeded_between(
				0,
				(sizeof(noise) - 100) >> seeded_between(0, 20));
			send_fill(sent, sizes[sent]);
			sent++;
		}
		vgpu_stream_flush(&client);
		fill = (const void *)vgpu_stream_receive(&worker);
		vgpu_stream_release(&worker);
		assert_false(worker.error);
		if (!fill)
			continue;
		assert_int_equal(fill->memory, received);
		assert_int_equal(fill->pattern_count, sizes[received]);
		assert_false(memcmp(fill->pattern, noise + received % 100,
				    sizes[received]));
		received++;
	}
}

static void a_damaged_message_is_refused_or_stays_in_bounds(void **state)
{
	int refused = 0;

	for (int round = 0; round < 5000; round++) {
		const struct vgpu_header *message;

		reset(state);
		send_fill(0, seeded_between(0, 40));
		seeded_fill(rings.commands +
				    seeded_between(0, client.written - 1),
			    1);
		message = vgpu_stream_receive(&worker);
		refused += worker.error == -EPROTO;
		if (message)
			assert_int_equal(vgpu_message_bytes(&vgpu_cl_commands,
							    message),
					 message->bytes);
	}
	assert_true(refused);
}

static void a_counter_that_lies_ends_the_stream(void **state)
{
	rings.sides[VGPU_SIDE_CLIENT].written.value =
		VGPU_COMMAND_RING_BYTES + 8;
	assert_null(vgpu_stream_receive(&worker));
	assert_int_equal(worker.error, -EPROTO);
}

static void
a_sleeper_is_kicked_once_and_a_napper_when_it_is_urgent(void **state)
{
	vgpu_stream_set_awake(&worker, VGPU_ASLEEP);
	assert_true(vgpu_stream_must_kick(&client, VGPU_NAPPING));
	assert_false(vgpu_stream_must_kick(&client, VGPU_AWAKE));
	vgpu_stream_set_awake(&worker, VGPU_NAPPING);
	assert_false(vgpu_stream_must_kick(&client, VGPU_NAPPING));
	assert_true(vgpu_stream_must_kick(&client, VGPU_AWAKE));
}

static void a_span_never_wraps(void **state)
{
	for (int round = 0; round < 100000; round++) {
		uint64_t numbers[5], span;
		unsigned __int128 rows, slices;

		seeded_fill(numbers, sizeof(numbers));
		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			numbers[i] >>= seeded_between(0, 63);
		if (!vgpu_region_span(numbers, numbers + 3, &span))
			continue;
		rows = (unsigned __int128)(numbers[1] - 1) * numbers[3];
		slices = (unsigned __int128)(numbers[2] - 1) * numbers[4];
		assert_true(numbers[0] + rows + slices == span);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			messages_of_any_size_arrive_whole_and_in_order, reset),
		cmocka_unit_test(
			a_damaged_message_is_refused_or_stays_in_bounds),
		cmocka_unit_test_setup(a_counter_that_lies_ends_the_stream,
				       reset),
		cmocka_unit_test_setup(
			a_sleeper_is_kicked_once_and_a_napper_when_it_is_urgent,
			reset),
		cmocka_unit_test(a_span_never_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
