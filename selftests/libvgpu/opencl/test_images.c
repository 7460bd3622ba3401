// SPDX-License-Identifier: MIT
#include "selftests/libvgpu/opencl/fixture.h"

static const cl_image_format format = { CL_RGBA, CL_UNSIGNED_INT8 };
static const size_t zero[3];

struct picture {
	cl_mem image;
	cl_mem_object_type type;
	size_t size[3];
	uint32_t *pixels;
};

static size_t picture_bytes(const struct picture *picture)
{
	return 4 * picture->size[0] * picture->size[1] * picture->size[2];
}

static struct picture picture_new(cl_mem_object_type type, size_t width,
				  size_t height, size_t depth)
{
	struct picture picture = { NULL, type, { width, height, depth } };
	cl_image_desc shape = { type, width, height, depth,
				type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? height :
								      depth };
	cl_int err;

	picture.pixels = malloc(picture_bytes(&picture));
	seeded_fill(picture.pixels, picture_bytes(&picture));
	picture.image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format,
				      &shape, picture.pixels, &err);
	OK(err);
	return picture;
}

static void picture_check_and_free(struct picture *picture)
{
	void *seen = malloc(picture_bytes(picture));

	OK(clEnqueueReadImage(queue, picture->image, CL_TRUE, zero,
			      picture->size, 0, 0, seen, 0, NULL, NULL));
	assert_false(memcmp(seen, picture->pixels, picture_bytes(picture)));
	OK(clReleaseMemObject(picture->image));
	free(picture->pixels);
	free(seen);
}

static uint32_t *picture_row(struct picture *picture, const size_t *origin,
			     size_t y, size_t z)
{
	return picture->pixels + origin[0] +
	       picture->size[0] *
		       (origin[1] + y + picture->size[1] * (origin[2] + z));
}

static void change_by_map(struct picture *picture, const size_t *origin,
			  const size_t *region)
{
	size_t row, slice;
	cl_int err;
	char *data = clEnqueueMapImage(queue, picture->image, CL_TRUE,
				       CL_MAP_READ | CL_MAP_WRITE, origin,
				       region, &row, &slice, 0, NULL, NULL,
				       &err);

	OK(err);
	if (picture->type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
		row = slice;
	for (size_t z = 0; z < region[2]; z++) {
		for (size_t y = 0; y < region[1]; y++) {
			uint32_t *model = picture_row(picture, origin, y, z);
			char *mapped = data + y * row + z * slice;

			assert_false(memcmp(mapped, model, 4 * region[0]));
			seeded_fill(model, 4 * region[0]);
			memcpy(mapped, model, 4 * region[0]);
		}
	}
	OK(clEnqueueUnmapMemObject(queue, picture->image, data, 0, NULL, NULL));
}

static void change_by_write(struct picture *picture, const size_t *origin,
			    const size_t *region)
{
	size_t row = 4 * picture->size[0];
	size_t slice = picture->size[2] > 1 ? row * picture->size[1] : 0;

	for (size_t z = 0; z < region[2]; z++)
		for (size_t y = 0; y < region[1]; y++)
			seeded_fill(picture_row(picture, origin, y, z),
				    4 * region[0]);
	OK(clEnqueueWriteImage(queue, picture->image, CL_TRUE, origin, region,
			       row, slice, picture_row(picture, origin, 0, 0),
			       0, NULL, NULL));
}

static void change_at_random(struct picture picture)
{
	for (int step = 0; step < 12; step++) {
		size_t origin[3], region[3];

		for (int i = 0; i < 3; i++) {
			region[i] = seeded_between(1, picture.size[i]);
			origin[i] =
				seeded_between(0, picture.size[i] - region[i]);
		}
		(step % 2 ? change_by_map : change_by_write)(&picture, origin,
							     region);
	}
	picture_check_and_free(&picture);
}

static void rows_and_planes_agree_with_a_model(void **state)
{
	change_at_random(picture_new(CL_MEM_OBJECT_IMAGE1D, 999, 1, 1));
	change_at_random(picture_new(CL_MEM_OBJECT_IMAGE2D, 701, 503, 1));
}

static void volumes_agree_with_a_model(void **state)
{
	change_at_random(picture_new(CL_MEM_OBJECT_IMAGE3D, 91, 67, 40));
}

static void arrays_agree_with_a_model(void **state)
{
	change_at_random(picture_new(CL_MEM_OBJECT_IMAGE2D_ARRAY, 91, 67, 40));
	change_at_random(picture_new(CL_MEM_OBJECT_IMAGE1D_ARRAY, 701, 203, 1));
}

static void images_copy_through_a_buffer_and_fill(void **state)
{
	struct picture a = picture_new(CL_MEM_OBJECT_IMAGE2D, 32, 16, 1);
	struct picture b = picture_new(CL_MEM_OBJECT_IMAGE2D, 32, 16, 1);
	cl_mem buffer = make_buffer(0, picture_bytes(&a) + 256, NULL);
	const size_t one[3] = { 1, 1, 1 }, at[3] = { 3, 2 };
	const cl_uint color[4] = { 1, 2, 3, 4 };

	OK(clEnqueueCopyImageToBuffer(queue, a.image, buffer, zero, a.size, 256,
				      0, NULL, NULL));
	OK(clEnqueueCopyBufferToImage(queue, buffer, b.image, 256, zero, a.size,
				      0, NULL, NULL));
	memcpy(b.pixels, a.pixels, picture_bytes(&a));
	OK(clEnqueueFillImage(queue, b.image, color, at, one, 0, NULL, NULL));
	OK(clEnqueueCopyImage(queue, b.image, a.image, at, zero, one, 0, NULL,
			      NULL));
	*picture_row(&b, at, 0, 0) = 0x04030201;
	a.pixels[0] = 0x04030201;
	picture_check_and_free(&a);
	picture_check_and_free(&b);
	OK(clReleaseMemObject(buffer));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_and_planes_agree_with_a_model),
		cmocka_unit_test(volumes_agree_with_a_model),
		cmocka_unit_test(arrays_agree_with_a_model),
		cmocka_unit_test(images_copy_through_a_buffer_and_fill),
	};

	return cmocka_run_group_tests(tests, fixture_open, fixture_close);
}
