// SPDX-License-Identifier: MIT
#include "selftests/libvgpu/opencl/fixture.h"

#define MODEL_BYTES (3 * MIB)

static void *random_bytes(size_t bytes)
{
	void *data = malloc(bytes);

	assert_non_null(data);
	seeded_fill(data, bytes);
	return data;
}

static void *map(cl_mem buffer, cl_map_flags flags, size_t offset, size_t bytes)
{
	cl_int err;
	void *data = clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, offset,
					bytes, 0, NULL, NULL, &err);

	OK(err);
	return data;
}

static void assert_holds(cl_mem buffer, const void *expected, size_t bytes)
{
	void *seen = malloc(bytes);

	OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, seen, 0, NULL,
			       NULL));
	assert_false(memcmp(seen, expected, bytes));
	free(seen);
}

static void change_by_write(cl_mem buffer, char *model, size_t at, size_t bytes)
{
	seeded_fill(model + at, bytes);
	OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, at, bytes, model + at,
				0, NULL, NULL));
}

static void change_by_map(cl_mem buffer, char *model, size_t at, size_t bytes)
{
	bool keep = seeded_between(0, 1);
	char *data = map(buffer,
			 keep ? CL_MAP_READ | CL_MAP_WRITE :
				CL_MAP_WRITE_INVALIDATE_REGION,
			 at, bytes);

	if (keep)
		assert_false(memcmp(data, model + at, bytes));
	seeded_fill(model + at, bytes);
	memcpy(data, model + at, bytes);
	OK(clEnqueueUnmapMemObject(queue, buffer, data, 0, NULL, NULL));
}

static void change_by_fill(cl_mem buffer, char *model, size_t at, size_t bytes)
{
	char value = (char)seeded_between(0, 127);

	memset(model + at, value, bytes);
	OK(clEnqueueFillBuffer(queue, buffer, &value, 1, at, bytes, 0, NULL,
			       NULL));
}

static void change_by_copy(cl_mem buffer, char *model, size_t at, size_t bytes)
{
	cl_mem source;

	seeded_fill(model + at, bytes);
	source = make_buffer(CL_MEM_COPY_HOST_PTR, bytes, model + at);
	OK(clEnqueueCopyBuffer(queue, source, buffer, 0, at, bytes, 0, NULL,
			       NULL));
	OK(clReleaseMemObject(source));
}

static void any_changes_agree_with_a_model(void **state)
{
	static void (*const changes[])(cl_mem, char *, size_t, size_t) = {
		change_by_write, change_by_map, change_by_fill, change_by_copy
	};
	static const cl_mem_flags kinds[] = { CL_MEM_COPY_HOST_PTR,
					      CL_MEM_USE_HOST_PTR,
					      CL_MEM_COPY_HOST_PTR |
						      CL_MEM_ALLOC_HOST_PTR };

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		char *model = random_bytes(MODEL_BYTES);
		char *host = memcpy(malloc(MODEL_BYTES), model, MODEL_BYTES);
		cl_mem buffer = make_buffer(kinds[kind], MODEL_BYTES, host);

		for (int step = 0; step < 80; step++) {
			size_t bytes = seeded_between(
				1, MODEL_BYTES >> seeded_between(0, 20));

			changes[seeded_between(0, ARRAY_SIZE(changes) - 1)](
				buffer, model,
				seeded_between(0, MODEL_BYTES - bytes), bytes);
		}
		assert_holds(buffer, model, MODEL_BYTES);
		OK(clReleaseMemObject(buffer));
		free(model);
		free(host);
	}
}

struct rectangle {
	size_t origin[3], row, slice, bytes;
};

static struct rectangle random_rectangle(const size_t region[3])
{
	struct rectangle place = { { seeded_between(0, 9), seeded_between(0, 2),
				     seeded_between(0, 1) } };

	place.row = region[0] + place.origin[0] * seeded_between(1, 2);
	place.slice = place.row * (region[1] + place.origin[1]);
	place.bytes = place.slice * (region[2] + place.origin[2]);
	return place;
}

static size_t rectangle_row(const struct rectangle *place, size_t y, size_t z)
{
	return place->origin[0] + (place->origin[1] + y) * place->row +
	       (place->origin[2] + z) * place->slice;
}

static void rectangle_copy(char *to, const struct rectangle *there,
			   const char *from, const struct rectangle *here,
			   const size_t region[3])
{
	for (size_t z = 0; z < region[2]; z++)
		for (size_t y = 0; y < region[1]; y++)
			memcpy(to + rectangle_row(there, y, z),
			       from + rectangle_row(here, y, z), region[0]);
}

static void try_rectangle(const size_t region[3])
{
	struct rectangle in = random_rectangle(region);
	struct rectangle on = random_rectangle(region);
	char *host = random_bytes(in.bytes), *model = random_bytes(on.bytes);
	char *back = random_bytes(in.bytes);
	char *expected = memcpy(malloc(in.bytes), back, in.bytes);
	cl_mem buffer = make_buffer(CL_MEM_COPY_HOST_PTR, on.bytes, model);

	OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, on.origin,
				    in.origin, region, on.row, on.slice, in.row,
				    in.slice, host, 0, NULL, NULL));
	OK(clEnqueueReadBufferRect(queue, buffer, CL_FALSE, on.origin,
				   in.origin, region, on.row, on.slice, in.row,
				   in.slice, back, 0, NULL, NULL));
	rectangle_copy(model, &on, host, &in, region);
	rectangle_copy(expected, &in, host, &in, region);
	assert_holds(buffer, model, on.bytes);
	assert_false(memcmp(back, expected, in.bytes));
	OK(clReleaseMemObject(buffer));
	free(host);
	free(model);
	free(back);
	free(expected);
}

/* The shapes make chunks end within a row, within a slice, and between them. */
static void rectangles_move_only_their_bytes(void **state)
{
	static const size_t most[][3] = { { 600000, 2, 1 },
					  { 3000, 300, 2 },
					  { 200, 100, 60 },
					  { 9, 4, 3 } };

	for (size_t i = 0; i < 8 * ARRAY_SIZE(most); i++) {
		const size_t *limit = most[i % ARRAY_SIZE(most)];

		try_rectangle((size_t[]){ seeded_between(1, limit[0]),
					  seeded_between(1, limit[1]),
					  seeded_between(1, limit[2]) });
	}
}

static void a_write_sees_an_earlier_read_of_its_memory(void **state)
{
	static const size_t sizes[] = { 4, 100 * MIB + 3 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *data = random_bytes(sizes[i]),
		     *relay = calloc(1, sizes[i]);
		cl_mem from = make_buffer(CL_MEM_COPY_HOST_PTR, sizes[i], data);
		cl_mem to = make_buffer(0, sizes[i], NULL);

		OK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, sizes[i],
				       relay, 0, NULL, NULL));
		OK(clEnqueueWriteBuffer(queue, to, CL_FALSE, 0, sizes[i], relay,
					0, NULL, NULL));
		assert_holds(to, data, sizes[i]);
		OK(clReleaseMemObject(from));
		OK(clReleaseMemObject(to));
		free(data);
		free(relay);
	}
}

/* Each is filled as soon as it exists, while the worker may yet be pinning it. */
static void pinned_memory_serves_other_buffers(void **state)
{
	for (size_t bytes = 1; bytes < 100 * MIB; bytes = bytes * 9 + 1) {
		cl_mem pinned = make_buffer(CL_MEM_ALLOC_HOST_PTR, bytes, NULL);
		char *data = random_bytes(bytes);
		cl_mem buffer = make_buffer(0, bytes, NULL);
		char *host =
			map(pinned, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes);

		memcpy(host, data, bytes);
		OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, host,
					0, NULL, NULL));
		memset(host, 0, bytes);
		OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, host,
				       0, NULL, NULL));
		assert_false(memcmp(host, data, bytes));
		OK(clEnqueueUnmapMemObject(queue, pinned, host, 0, NULL, NULL));
		assert_holds(pinned, data, bytes);
		OK(clReleaseMemObject(pinned));
		OK(clReleaseMemObject(buffer));
		free(data);
	}
}

static void many_mappings_do_not_overlap(void **state)
{
	struct {
		cl_mem buffer;
		char *data;
		size_t bytes;
	} live[64] = { 0 };

	for (int step = 0; step < 1000 + (int)ARRAY_SIZE(live); step++) {
		size_t i = step < 1000 ?
				   seeded_between(0, ARRAY_SIZE(live) - 1) :
				   step - 1000U;

		if (live[i].buffer) {
			for (size_t at = 0; at < live[i].bytes; at += 97)
				assert_int_equal(live[i].data[at], i);
			OK(clEnqueueUnmapMemObject(queue, live[i].buffer,
						   live[i].data, 0, NULL,
						   NULL));
			OK(clReleaseMemObject(live[i].buffer));
		}
		if (step >= 1000)
			continue;
		live[i].bytes = seeded_between(1, MIB >> seeded_between(0, 12));
		live[i].buffer =
			make_buffer(CL_MEM_ALLOC_HOST_PTR, live[i].bytes, NULL);
		live[i].data =
			map(live[i].buffer, CL_MAP_WRITE, 0, live[i].bytes);
		memset(live[i].data, (int)i, live[i].bytes);
	}
	OK(clFinish(queue));
}

static void a_sub_buffer_maps_into_the_programs_memory(void **state)
{
	static char host[8192];
	cl_buffer_region part = { 4096, 1024 };
	cl_mem whole = make_buffer(CL_MEM_USE_HOST_PTR, sizeof(host), host);
	cl_int err, value = 77;
	cl_mem sub = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
				       &part, &err);

	OK(err);
	OK(clEnqueueWriteBuffer(queue, whole, CL_TRUE, 4100, sizeof(value),
				&value, 0, NULL, NULL));
	OK(clReleaseMemObject(whole));
	assert_ptr_equal(map(sub, CL_MAP_READ, 4, 4), host + 4100);
	assert_memory_equal(host + 4100, &value, sizeof(value));
	assert_int_equal(clEnqueueUnmapMemObject(queue, sub, host, 0, NULL,
						 NULL),
			 CL_INVALID_VALUE);
	OK(clEnqueueUnmapMemObject(queue, sub, host + 4100, 0, NULL, NULL));
	OK(clFinish(queue));
	OK(clReleaseMemObject(sub));
}

static int destructions;

static void note_destruction(cl_mem mem, void *digit)
{
	destructions = 10 * destructions + *(int *)digit;
}

static void destructors_run_newest_first(void **state)
{
	cl_mem buffer = make_buffer(0, 64, NULL);

	OK(clSetMemObjectDestructorCallback(buffer, note_destruction,
					    &(int){ 1 }));
	OK(clSetMemObjectDestructorCallback(buffer, note_destruction,
					    &(int){ 2 }));
	OK(clReleaseMemObject(buffer));
	assert_int_equal(destructions, 21);
}

static void ranges_that_wrap_are_refused(void **state)
{
	cl_mem buffer = make_buffer(0, 64, NULL);
	size_t zero[3] = { 0 }, huge[3] = { 8, SIZE_MAX / 4, 2 };
	char host[64];

	assert_int_equal(clEnqueueReadBuffer(queue, buffer, CL_TRUE, SIZE_MAX,
					     2, host, 0, NULL, NULL),
			 CL_INVALID_VALUE);
	assert_int_equal(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero,
						 zero, huge, 0, 0, 0, 0, host,
						 0, NULL, NULL),
			 CL_INVALID_VALUE);
	assert_int_equal(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8, 16, 0,
					     NULL, NULL),
			 CL_MEM_COPY_OVERLAP);
	OK(clReleaseMemObject(buffer));
}

/* A driver's allocator hands the same memory out again, as PoCL's does. */
static void zeroing_spares_what_another_queue_writes(void **state)
{
	cl_command_queue queues[] = { queue, make_queue(0) };
	static const char text[] = "ab";

	for (size_t round = 0; round < 32; round++) {
		cl_mem buffer = make_buffer(0, 4 << 20, NULL);
		char seen[3];

		for (size_t i = 0; i < 2; i++)
			OK(clEnqueueWriteBuffer(queues[(i + round) % 2], buffer,
						CL_FALSE, i, 1, &text[i], 0,
						NULL, NULL));
		OK(clFinish(queues[1]));
		OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof(seen),
				       seen, 0, NULL, NULL));
		assert_memory_equal(seen, text, sizeof(seen));
		OK(clReleaseMemObject(buffer));
	}
	OK(clReleaseCommandQueue(queues[1]));
}

static void new_memory_is_zeroed_whatever_first_uses_it(void **state)
{
	static const cl_image_format format = { CL_RGBA, CL_UNSIGNED_INT8 };
	static const cl_image_desc shape = { CL_MEM_OBJECT_IMAGE2D, 32, 32 };
	static const size_t origin[3], region[3] = { 32, 32, 1 };
	static const char zeroes[4099];
	const cl_buffer_region part = { 0, 1024 };
	char seen[sizeof(zeroes)];

	for (int round = 0; round < 16; round++) {
		/* A size that is not a multiple of 16 is zeroed in another way. */
		size_t bytes = round % 4 < 2 ? sizeof(seen) : 4096;
		cl_mem buffer = make_buffer(0, bytes, NULL);
		cl_mem image =
			clCreateImage(context, 0, &format, &shape, NULL, NULL);
		cl_mem first = clCreateSubBuffer(
			buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL);

		OK(clEnqueueReadBuffer(queue, round % 2 ? first : buffer,
				       CL_TRUE, 0, part.size, seen, 0, NULL,
				       NULL));
		OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, seen,
				       0, NULL, NULL));
		assert_memory_equal(seen, zeroes, bytes);
		OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0,
				      0, seen, 0, NULL, NULL));
		assert_memory_equal(seen, zeroes, 4096);

		memset(seen, 'x', sizeof(seen));
		OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, seen,
					0, NULL, NULL));
		OK(clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0,
				       0, seen, 0, NULL, NULL));
		OK(clFinish(queue));
		OK(clReleaseMemObject(first));
		OK(clReleaseMemObject(buffer));
		OK(clReleaseMemObject(image));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_changes_agree_with_a_model),
		cmocka_unit_test(rectangles_move_only_their_bytes),
		cmocka_unit_test(a_write_sees_an_earlier_read_of_its_memory),
		cmocka_unit_test(pinned_memory_serves_other_buffers),
		cmocka_unit_test(many_mappings_do_not_overlap),
		cmocka_unit_test(a_sub_buffer_maps_into_the_programs_memory),
		cmocka_unit_test(destructors_run_newest_first),
		cmocka_unit_test(ranges_that_wrap_are_refused),
		cmocka_unit_test(zeroing_spares_what_another_queue_writes),
		cmocka_unit_test(new_memory_is_zeroed_whatever_first_uses_it),
	};

	return cmocka_run_group_tests(tests, fixture_open, fixture_close);
}
