// SPDX-License-Identifier: MIT
/*
 * Kernels that use no tensor core, and no FMA that the compiler has not chosen to
 * make. They are plain C, so that the tests can run them on a CPU.
 *
 * HALF is 1 for tensors of FP16, and 0 for FP32. PACKED is 1 for products that
 * multiply pairs of FP16. operators.py fills in the structures.
 */
#define THREADS 256

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void
#define FUNCTION static __device__ __forceinline__
#define SHARED __shared__ __align__(16)

FUNCTION float widen(unsigned short half)
{
	float wide;

	asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
	return wide;
}

FUNCTION unsigned short narrow(float wide)
{
	unsigned short half;

	asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(wide));
	return half;
}

FUNCTION unsigned int fma_pairs(unsigned int a, unsigned int b, unsigned int c)
{
	asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
	return c;
}
#endif

#if HALF
typedef unsigned short element;
#define LOAD(value) widen(value)
#define STORE(value) narrow(value)
#else
typedef float element;
#define LOAD(value) (value)
#define STORE(value) (value)
#endif

/* c[z][m][n] = scale * (sum over k of a[z][m][k] * b[z][n][k]) + bias */
struct product {
	const element *a, *b, *bias;
	element *c;
	int m, n, k;
	int a_z, a_m, a_k, b_z, b_n, b_k, bias_m, bias_n; /* strides */
	/* In a convolution b[z] is an image, n a pixel and k a weight's place. */
	int height, width, taps_y, taps_x, out_width;
	int step_y, step_x, pad_y, pad_x, gap_y, gap_x;
	float scale;
};

#define TILE 128
#define DEPTH 16
#define OWN 8 /* a thread has so many rows and columns, in two runs of four */
#define PER_WORD (PACKED ? 2 : 1)
/* Sums in FP16 lose precision, so after so many tiles they are added in FP32. */
#define PACKED_TILES 2

#if PACKED
typedef unsigned int word;
#define WORD(get, row, k) \
	(get(p, row, k, convolves) | (word)get(p, row, k + 1, convolves) << 16)
#else
typedef float word;
#define WORD(get, row, k) LOAD(get(p, row, k, convolves))
#endif

FUNCTION element product_a(const struct product *p, int m, int k, int unused)
{
	if (m >= p->m || k >= p->k)
		return 0;
	return p->a[blockIdx.z * p->a_z + m * p->a_m + k * p->a_k];
}

FUNCTION element product_b(const struct product *p, int n, int k, int convolves)
{
	const element *b = p->b + blockIdx.z * p->b_z;
	int x, y;

	if (n >= p->n || k >= p->k)
		return 0;
	if (!convolves)
		return b[n * p->b_n + k * p->b_k];
	x = n % p->out_width * p->step_x + k % p->taps_x * p->gap_x - p->pad_x;
	k /= p->taps_x;
	y = n / p->out_width * p->step_y + k % p->taps_y * p->gap_y - p->pad_y;
	if (x < 0 || x >= p->width || y < 0 || y >= p->height)
		return 0;
	return b[(k / p->taps_y * p->height + y) * p->width + x];
}

/* Where the @i-th of a thread's rows or columns lies in the tile. */
FUNCTION int product_place(int own, int i)
{
	return i / 4 * (TILE / 2) + 4 * own + i % 4;
}

/* Neighbouring threads read neighbouring memory, whichever way it runs. */
#define FETCH(tile, get, first_row, runs_along_k)                         \
	for (int i = threadIdx.x; i < TILE * DEPTH; i += THREADS) {       \
		int row = runs_along_k ? i / DEPTH : threadIdx.x % TILE;  \
		int d = runs_along_k ? i % DEPTH : i / TILE;              \
									  \
		tile[d][row] = WORD(get, first_row + row, k + d * PER_WORD); \
	}

#define FOR_OWN(i, j)                      \
	_Pragma("unroll")                  \
	for (int i = 0; i < OWN; i++)      \
		_Pragma("unroll")          \
		for (int j = 0; j < OWN; j++)

FUNCTION void product_run(const struct product *p, int convolves)
{
	SHARED word a[DEPTH][TILE + 4];
	SHARED word b[DEPTH][TILE + 4];
	int first_m = blockIdx.y * TILE, first_n = blockIdx.x * TILE;
	int own_m = threadIdx.x / 16, own_n = threadIdx.x % 16;
	int b_runs_along_k = !convolves && p->b_k == 1;
	float sums[OWN][OWN] = { { 0 } };
#if PACKED
	word pairs[OWN][OWN] = { { 0 } };
#endif

	for (int k = 0; k < p->k; k += DEPTH * PER_WORD) {
		FETCH(a, product_a, first_m, p->a_k == 1)
		FETCH(b, product_b, first_n, b_runs_along_k)
		__syncthreads();
#pragma unroll 4
		for (int d = 0; d < DEPTH; d++) {
			FOR_OWN(i, j) {
				word left = a[d][product_place(own_m, i)];
				word right = b[d][product_place(own_n, j)];
#if PACKED
				pairs[i][j] = fma_pairs(left, right, pairs[i][j]);
#else
				sums[i][j] += left * right;
#endif
			}
		}
		__syncthreads();
#if PACKED
		if ((k / (2 * DEPTH) + 1) % PACKED_TILES && k + 2 * DEPTH < p->k)
			continue;
		FOR_OWN(i, j) {
			sums[i][j] += widen(pairs[i][j]) + widen(pairs[i][j] >> 16);
			pairs[i][j] = 0;
		}
#endif
	}
	FOR_OWN(i, j) {
		int m = first_m + product_place(own_m, i);
		int n = first_n + product_place(own_n, j);
		float sum = p->scale * sums[i][j];

		if (m >= p->m || n >= p->n)
			continue;
		if (p->bias)
			sum += LOAD(p->bias[m * p->bias_m + n * p->bias_n]);
		p->c[(blockIdx.z * p->m + m) * p->n + n] = STORE(sum);
	}
}

KERNEL multiply(struct product p)
{
	product_run(&p, 0);
}

KERNEL convolve(struct product p)
{
	product_run(&p, 1);
}

/* The sum, or the largest, of all threads' values. */
FUNCTION float reduce(float value, int takes_largest)
{
	SHARED float values[THREADS];

	__syncthreads();
	values[threadIdx.x] = value;
	for (int left = THREADS / 16; left; left /= 16) {
		__syncthreads();
		if (threadIdx.x >= left)
			continue;
		for (int i = threadIdx.x + left; i < 16 * left; i += left)
			value = takes_largest ? fmaxf(value, values[i]) :
						value + values[i];
		values[threadIdx.x] = value;
	}
	__syncthreads();
	return values[0];
}

#define FOR_ROW(i, length) for (int i = threadIdx.x; i < (length); i += THREADS)

/* A block has one row. Each @run elements of it share a weight and a bias. */
struct rows {
	const element *in, *weight, *bias;
	element *out;
	int length, run, groups, centres;
	float epsilon;
};

KERNEL normalise(struct rows r)
{
	const element *in = r.in + blockIdx.x * r.length;
	int first = blockIdx.x % r.groups * (r.length / r.run);
	float part = __fdividef(1, r.length), sum = 0, mean, factor;

	FOR_ROW(i, r.centres ? r.length : 0)
		sum += LOAD(in[i]);
	mean = reduce(sum, 0) * part;
	sum = 0;
	FOR_ROW(i, r.length)
		sum += (LOAD(in[i]) - mean) * (LOAD(in[i]) - mean);
	factor = rsqrtf(reduce(sum, 0) * part + r.epsilon);
	FOR_ROW(i, r.length) {
		float value = (LOAD(in[i]) - mean) * factor;

		if (r.weight)
			value *= LOAD(r.weight[first + i / r.run]);
		if (r.bias)
			value += LOAD(r.bias[first + i / r.run]);
		r.out[blockIdx.x * r.length + i] = STORE(value);
	}
}

/* In place. With @causal_rows, row i of each so many sees i + 1 columns. */
struct scores {
	element *data;
	int length, causal_rows;
};

#define LOWEST -3.402823466e38f

KERNEL soften(struct scores s)
{
	element *row = s.data + blockIdx.x * s.length;
	int seen = s.causal_rows ? blockIdx.x % s.causal_rows + 1 : s.length;
	float top = LOWEST, sum = 0;

	seen = seen < s.length ? seen : s.length;
	FOR_ROW(i, seen)
		top = fmaxf(top, LOAD(row[i]));
	top = reduce(top, 1);
	FOR_ROW(i, seen)
		sum += __expf(LOAD(row[i]) - top);
	sum = reduce(sum, 0);
	/* A row that is all masked gives zeroes, as PyTorch's does. */
	sum = sum == 0 ? 0 : __fdividef(1, sum);
	FOR_ROW(i, s.length)
		row[i] = STORE(i < seen ? __expf(LOAD(row[i]) - top) * sum : 0);
}

enum { SILU, GELU_TANH, GELU };

struct values {
	const element *in;
	element *out;
	int count, function;
};

/* The normal distribution, by Abramowitz and Stegun's formula 7.1.26 */
FUNCTION float normal_below(float x)
{
	float t = __fdividef(1, 1 + 0.231641888f * fabsf(x));
	float tail = 0.530702714f;

	tail = (tail * t - 0.726576013f) * t + 0.710706871f;
	tail = (tail * t - 0.142248368f) * t + 0.127414796f;
	tail *= t * __expf(-0.5f * x * x);
	return x < 0 ? tail : 1 - tail;
}

KERNEL activate(struct values v)
{
	unsigned int i = blockIdx.x * THREADS + threadIdx.x;
	float x, gate;

	if (i >= v.count)
		return;
	x = LOAD(v.in[i]);
	gate = v.function == SILU ? x : x * (1.59576912f + 0.0713548163f * x * x);
	v.out[i] = STORE(v.function == GELU ? x * normal_below(x) :
					      __fdividef(x, 1 + __expf(-gate)));
}
