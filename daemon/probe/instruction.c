// SPDX-License-Identifier: MIT
#include <CL/cl.h>
#include <math.h>

#include "daemon/probe/instruction.h"

/* By then each real step has converged, or is in a cycle that divides 6. */
#define INSTRUCTION_SETTLED_STEPS 600
/* Fast forms of the special functions, and half precision, are not exact. */
#define INSTRUCTION_TOLERANCE 0.02

static void real_add(struct real_values *v)
{
	v->x += v->y;
	v->y -= v->x;
}

static void real_multiply(struct real_values *v)
{
	v->x *= v->a * v->b;
}

static void real_fma(struct real_values *v)
{
	v->x += 4 * v->y;
	v->y -= v->x / 4;
}

static void real_fma_of_three(struct real_values *v)
{
	v->x = v->x * v->a + v->y;
	v->y = v->x * v->b + v->y;
}

static void real_divide(struct real_values *v)
{
	v->x = v->b / (v->a / v->x);
}

static void real_sqrt(struct real_values *v)
{
	v->x = sqrt(v->x + v->a);
}

static void real_rsqrt(struct real_values *v)
{
	v->x = 1 / sqrt(v->x + v->a);
}

static void real_exp(struct real_values *v)
{
	v->x = exp(-v->x);
}

static void real_log(struct real_values *v)
{
	v->x = log(v->x + v->a);
}

static void real_cos(struct real_values *v)
{
	v->x = cos(v->x);
}

static void real_nothing(struct real_values *v)
{
}

static void whole_add(struct values *v, uint64_t mask)
{
	v->x = (int64_t)(((uint64_t)v->x + v->y) & mask);
	v->y = (int64_t)(((uint64_t)v->y + v->x) & mask);
}

static void whole_multiply(struct values *v, uint64_t mask)
{
	v->x = (int64_t)((uint64_t)v->x * v->y & mask);
	v->y = (int64_t)((uint64_t)v->y * v->x & mask);
}

static void whole_fma(struct values *v, uint64_t mask)
{
	v->x = (int64_t)(((uint64_t)v->x * v->y + v->a) & mask);
	v->y = (int64_t)(((uint64_t)v->y * v->x + v->b) & mask);
}

static void whole_divide(struct values *v, uint64_t mask)
{
	v->x = (int64_t)((v->a & mask) / (uint64_t)v->x + v->b);
}

static uint32_t whole_bytes_dot(uint32_t one, uint32_t other)
{
	uint32_t sum = 0;

	for (; one; one >>= 8, other >>= 8)
		sum += (one & 0xff) * (other & 0xff);
	return sum;
}

static void whole_dot(struct values *v, uint64_t mask)
{
	v->x = (uint32_t)(v->x + whole_bytes_dot(v->y, v->a));
	v->y = (uint32_t)(v->y + whole_bytes_dot(v->x, v->b));
}

/* Every element of the product is a sum of 16 equal terms. */
static void whole_matrix(struct values *v, uint64_t mask)
{
	v->x = (uint32_t)(v->x + 2 * 4LL * whole_bytes_dot(v->a, v->b));
}

#define REAL_CYCLE          \
	{                   \
		1, 2, 1, -1 \
	}

static const struct instruction reals[] = {
	{ "add", "x = x + y; y = y - x;", REAL_CYCLE, real_add },
	{ "multiply", "x = x * a; x = x * b;", REAL_CYCLE, real_multiply },
	/* Reading three registers of FP64 takes longer than the FMA does. */
	{ "fma", "x = fma(y, (T)4, x); y = fma(x, (T)-0.25f, y);", REAL_CYCLE,
	  real_fma, .has_energy = true },
	{ "divide", "x = a / x; x = b / x;", { 3, 0, 7, 7 }, real_divide },
	{ "sqrt",
	  "x = sqrt(x + a);",
	  { 3, 0, 1 },
	  real_sqrt,
	  .is_single = true },
	{ "rsqrt",
	  "x = rsqrt(x + a);",
	  { 3, 0, 1 },
	  real_rsqrt,
	  .is_single = true },
	{ "exp", "x = exp(-x);", { 3 }, real_exp, .is_single = true },
	{ "log", "x = log(x + a);", { 3, 0, 3 }, real_log, .is_single = true },
	{ "cos", "x = cos(x);", { 3 }, real_cos, .is_single = true },
	{},
};

/* WIDE keeps a small scalar from becoming a signed int, which may not wrap. */
static const struct instruction wholes[] = {
	{ "add", "x = x + y; y = y + x;", { 1, 2 }, .whole = whole_add },
	{ "multiply",
	  "x = WIDE x * y; y = WIDE y * x;",
	  { 3, 5 },
	  .whole = whole_multiply },
	{ "fma",
	  "x = WIDE x * y + a; y = WIDE y * x + b;",
	  { 3, 5, 2, 4 },
	  .whole = whole_fma },
	{ "divide",
	  "x = a / x + b;",
	  { 5, 0, -1, 3 },
	  .whole = whole_divide,
	  .is_single = true },
	{},
};

#define PTX2(op, to, p, q)                                           \
	"__asm__(\"" op " %0, %1, %2;\" : \"=r\"(" to ") : \"r\"(" p \
	"), \"r\"(" q "));"
#define PTX3(op, to, p, q, r)                                            \
	"__asm__(\"" op " %0, %1, %2, %3;\" : \"=r\"(" to ") : \"r\"(" p \
	"), \"r\"(" q "), \"r\"(" r "));"
#define MMA(shape, rows, q)                                               \
	"__asm__ volatile(\"mma.sync.aligned." shape " {%0, %1}, " rows   \
	", {%3}, {%0, %1};\" : \"+r\"(x), \"+r\"(y) : \"r\"(a), \"r\"(" q \
	"));"
#define MMA_HALVES(q) MMA("m16n8k8.row.col.f16.f16.f16.f16", "{%2, %2}", q)
#define MMA_BYTES MMA("m8n8k16.row.col.s32.u8.u8.s32", "{%2}", "b")

static const struct instruction ptx_halves[] = {
	{ "add",
	  PTX2("add.rn.f16x2", "x", "x", "y")
		  PTX2("sub.rn.f16x2", "y", "y", "x"),
	  REAL_CYCLE, real_add, .operations = 2 },
	{ "multiply",
	  PTX2("mul.rn.f16x2", "x", "x", "a")
		  PTX2("mul.rn.f16x2", "x", "x", "b"),
	  REAL_CYCLE, real_multiply, .operations = 2 },
	{ "fma",
	  PTX3("fma.rn.f16x2", "x", "x", "a", "y")
		  PTX3("fma.rn.f16x2", "y", "x", "b", "y"),
	  REAL_CYCLE, real_fma_of_three, .operations = 2, .has_energy = true },
	/* It adds 8 to each element, and then takes that off. */
	{ "tensor", MMA_HALVES("a") MMA_HALVES("b"), REAL_CYCLE, real_nothing,
	  .operations = 32, .has_energy = true },
	{},
};

#define DOT_START                            \
	{                                    \
		1, 2, 0x01020304, 0x05060708 \
	}

static const struct instruction ptx_bytes[] = {
	{ "dot",
	  PTX3("dp4a.u32.u32", "x", "y", "a", "x")
		  PTX3("dp4a.u32.u32", "y", "x", "b", "y"),
	  DOT_START, .whole = whole_dot, .operations = 4 },
	{ "tensor",
	  MMA_BYTES MMA_BYTES,
	  { 1, 2, 0x01010101, 0x03030303 },
	  .whole = whole_matrix,
	  .operations = 32,
	  .has_energy = true },
	{},
};

static const struct instruction dots[] = {
	{ "dot",
	  "x += dot_4x8packed_uu_uint(y, a); y += dot_4x8packed_uu_uint(x, b);",
	  DOT_START, .whole = whole_dot, .operations = 4 },
	{},
};

#define WIDTH(of) CL_DEVICE_NATIVE_VECTOR_WIDTH_##of
#define NVIDIA "cl_nv_device_attribute_query"

/* Where two give one type and instruction, the first that works is taken. */
const struct family families[] = {
	{ { "fp32", "float", 32, true, WIDTH(FLOAT), 1 }, reals },
	{ { "fp64", "double", 64, true, WIDTH(DOUBLE), 1, "cl_khr_fp64" },
	  reals },
	{ { "fp16", "half", 16, true, WIDTH(HALF), 1, "cl_khr_fp16" }, reals },
	{ { "fp16x2", "uint", 32, true, 0, 1, NVIDIA, true }, ptx_halves },
	{ { "fp16x2", "half", 16, true, 0, 2, "cl_khr_fp16" }, reals },
	{ { "int64", "ulong", 64, false, WIDTH(LONG), 1 }, wholes },
	{ { "int32", "uint", 32, false, WIDTH(INT), 1 }, wholes },
	{ { "int16", "ushort", 16, false, WIDTH(SHORT), 1 }, wholes },
	{ { "int16x2", "ushort", 16, false, 0, 2 }, wholes },
	{ { "int8", "uchar", 8, false, WIDTH(CHAR), 1 }, wholes },
	{ { "int8x4", "uchar", 8, false, 0, 4 }, wholes },
	{ { "int8x4", "uint", 32, false, 0, 1, NVIDIA, true }, ptx_bytes },
	{ { "int8x4", "uint", 32, false, 0, 1, "cl_khr_integer_dot_product" },
	  dots },
	{},
};

/* Two halves, each a small whole @number. */
static int64_t instruction_halves(double number)
{
	int exponent;
	double fraction = frexp(fabs(number), &exponent);
	int64_t half = number ? (int64_t)(exponent + 14) << 10 |
					(int64_t)(fraction * 2048 - 1024) :
				0;

	return (half | (number < 0) << 15) * 0x10001;
}

struct values instruction_start(const struct number_type *type,
				const struct instruction *instruction)
{
	struct values v = instruction->start;

	if (!type->is_real || !type->is_ptx)
		return v;
	return (struct values){ instruction_halves((double)v.x),
				instruction_halves((double)v.y),
				instruction_halves((double)v.a),
				instruction_halves((double)v.b) };
}

static double instruction_real_result(const struct instruction *instruction,
				      uint64_t steps)
{
	const struct values *start = &instruction->start;
	struct real_values v = { (double)start->x, (double)start->y,
				 (double)start->a, (double)start->b };

	if (steps > INSTRUCTION_SETTLED_STEPS)
		steps = INSTRUCTION_SETTLED_STEPS + steps % 6;
	while (steps--)
		instruction->real(&v);
	return v.x;
}

bool instruction_gives(const struct number_type *type,
		       const struct instruction *instruction, uint64_t steps,
		       unsigned int chains, int64_t seen)
{
	uint64_t mask = UINT64_MAX >> (64 - type->bits);
	struct values v = instruction->start;
	double due;

	if (!type->is_real) {
		while (steps--)
			instruction->whole(&v, mask);
		return ((uint64_t)v.x * chains & mask) == (uint64_t)seen;
	}
	due = instruction_real_result(instruction, steps);
	if (type->is_ptx)
		return (instruction_halves(due) * chains & mask) ==
		       (uint64_t)seen;
	due *= chains * INSTRUCTION_PARTS;
	return fabs((double)seen - due) <= INSTRUCTION_TOLERANCE * fabs(due);
}
