// SPDX-License-Identifier: MIT
/*
 * Four applications, each of three steps from a tile to a tile. One group does a
 * tile. $APP's steps become plain kernels, and stages with pipes between them.
 */
#include "dialect.h"

#define SIDE 128
#define ITEMS (SIDE * SIDE)
#define CLUSTERS 32

#define STEP(name) VGPU_DEVICE float name(VGPU_GLOBAL const float *in, int i)
#define AT(y, x) in[((y) & (SIDE - 1)) * SIDE + ((x) & (SIDE - 1))]
#define ROW (i / SIDE)
#define COLUMN (i % SIDE)

/* A low-pass filter, the power spectrum of each frame, and its running mean */
STEP(signal_1)
{
	float sum = 0;

	for (int k = 0; k < 64; k++)
		sum += (k + 1) * (64 - k) * (in[(i - k) & (ITEMS - 1)] - 128);
	return sum / 65536;
}

STEP(signal_2)
{
	float c = cospi(COLUMN / 64.f), s = sinpi(COLUMN / 64.f), re = 0, im = 0;

	for (int k = 0; k < SIDE; k++) {
		float turned = re * c - im * s + AT(ROW, k);

		im = re * s + im * c;
		re = turned;
	}
	return (re * re + im * im) / SIDE;
}

STEP(signal_3)
{
	float sum = 0;

	for (int k = 0; k < 32; k++)
		sum += AT(ROW - k, COLUMN);
	return sqrt(sum / 32);
}

/* A blur, the strength of edges, and their dilation */
STEP(image_1)
{
	float sum = 0;

	for (int y = -4; y <= 4; y++)
		for (int x = -4; x <= 4; x++)
			sum += (25 - y * y) * (25 - x * x) * AT(ROW + y, COLUMN + x);
	return sum / (165 * 165);
}

STEP(image_2)
{
	float across = 0, down = 0;

	for (int k = -1; k <= 1; k++) {
		across += (2 - k * k) * (AT(ROW + k, COLUMN + 1) - AT(ROW + k, COLUMN - 1));
		down += (2 - k * k) * (AT(ROW + 1, COLUMN + k) - AT(ROW - 1, COLUMN + k));
	}
	return sqrt(across * across + down * down);
}

STEP(image_3)
{
	float most = 0;

	for (int y = -3; y <= 3; y++)
		for (int x = -3; x <= 3; x++)
			most = fmax(most, AT(ROW + y, COLUMN + x));
	return most;
}

/* A covariance matrix, its square, and that with rows of length 1 */
STEP(algebra_1)
{
	float sum = 0;

	for (int k = 0; k < SIDE; k++)
		sum += (AT(k, ROW) - 128) * (AT(k, COLUMN) - 128);
	return sum / ITEMS;
}

STEP(algebra_2)
{
	float sum = 0;

	for (int k = 0; k < SIDE; k++)
		sum += AT(ROW, k) * AT(k, COLUMN);
	return sum;
}

STEP(algebra_3)
{
	float sum = 0;

	for (int k = 0; k < SIDE; k++)
		sum += AT(ROW, k) * AT(ROW, k);
	return in[i] / sqrt(sum);
}

/*
 * Assigning, updating and assigning again. A point is three whole numbers and its
 * label, and the first points stand for the centres.
 */
STEP(kmeans_1)
{
	float least = 1e9f, label = 0;

	if (i % 4 != 3)
		return in[i];
	for (int k = 0; k < CLUSTERS; k++) {
		float sum = 0;

		for (int d = 0; d < 3; d++)
			sum += (in[i - 3 + d] - in[4 * k + d]) * (in[i - 3 + d] - in[4 * k + d]);
		label = sum < least ? k : label;
		least = fmin(least, sum);
	}
	return label;
}

STEP(kmeans_2)
{
	int sum = 0, count = 0;

	if (i >= 4 * CLUSTERS)
		return in[i];
	for (int at = 0; at < ITEMS; at += 4) {
		int is_member = in[at + 3] == i / 4;

		sum += is_member * (int)in[at + i % 4];
		count += is_member;
	}
	return sum / (count ? count : 1);
}

STEP(kmeans_3)
{
	return kmeans_1(in, i);
}

#define PASTE(app, number) app##_##number
#define NAME(app, number) PASTE(app, number)
#define DO_TILE(number, from, to)                         \
	for (int i = THREAD; i < ITEMS; i += THREADS)     \
		(to)[i] = NAME(APP, number)(from, i)

#define PLAIN(number)                                                     \
	KERNEL plain_##number(VGPU_GLOBAL const float *in,                \
			      VGPU_GLOBAL float *out, int first)          \
	{                                                                 \
		size_t at = (size_t)(first + GROUP) * ITEMS;              \
                                                                          \
		DO_TILE(number, in + at, out + at);                       \
	}

PLAIN(1)
PLAIN(2)
PLAIN(3)

/* @count tiles, which go round the @tiles that there are. */
KERNEL stage_1(VGPU_GLOBAL const float *in, vgpu_pipe out, int tiles, int count)
{
	SHARED struct vgpu_slot slot;

	for (int tile = GROUP; tile < count; tile += GROUPS) {
		VGPU_GLOBAL float *to = (VGPU_GLOBAL float *)vgpu_pipe_reserve(out, &slot);

		if (!to)
			break;
		DO_TILE(1, in + (size_t)(tile % tiles) * ITEMS, to);
		vgpu_pipe_commit(out, &slot, tile % tiles);
	}
	vgpu_pipe_close(out);
}

KERNEL stage_2(vgpu_pipe in, vgpu_pipe out)
{
	SHARED struct vgpu_slot taken, slot;
	VGPU_GLOBAL const float *from;
	VGPU_GLOBAL float *to;

	while ((from = (VGPU_GLOBAL const float *)vgpu_pipe_take(in, &taken)) &&
	       (to = (VGPU_GLOBAL float *)vgpu_pipe_reserve(out, &slot))) {
		DO_TILE(2, from, to);
		vgpu_pipe_commit(out, &slot, taken.tag);
		vgpu_pipe_release(in, &taken);
	}
	vgpu_pipe_close(out);
}

KERNEL stage_3(vgpu_pipe in, VGPU_GLOBAL float *out)
{
	SHARED struct vgpu_slot taken;
	VGPU_GLOBAL const float *from;

	while ((from = (VGPU_GLOBAL const float *)vgpu_pipe_take(in, &taken))) {
		DO_TILE(3, from, out + (size_t)taken.tag * ITEMS);
		vgpu_pipe_release(in, &taken);
	}
}
