// SPDX-License-Identifier: MIT
/*
 * A warp's product of matrices, without tensor cores. In every shape here a thread
 * 4g + t has the sums for columns 2t and 2t + 1 of row g, and perhaps of row g + 8.
 * The words of those rows lie in threads 4g to 4g + 3, and the words of column n in
 * threads 4n to 4n + 3. So it fetches them with shuffles.
 */
#include <string.h>

#include "libvgpu/rewrite/ptx.h"

/* Steps that add the dot product of the words in #a and #b to the sum in #c. */
#define MMA_TWO(widen_a, widen_b) \
	widen_a widen_b "fma.rn.f32 #c, #d, #f, #c; fma.rn.f32 #c, #e, #g, #c;"
#define MMA_F16(word, low, high)                       \
	"mov.b32 {#L, #H}, " word "; cvt.f32.f16 " low \
	", #L; cvt.f32.f16 " high ", #H;"
#define MMA_BF16(word, low, high) \
	"shl.b32 " low ", " word ", 16; and.b32 " high ", " word ", 0xffff0000;"
#define MMA_BYTES(a, b)                                           \
	{                                                         \
		"s32." a "8." b "8.s32",                          \
			"dp4a." a "32." b "32 #c, #a, #b, #c;", 4 \
	}

static const struct mma_type {
	const char *name;
	const char *steps;
	int per_word;
	bool is_packed; /* a word of the result has both columns */
} mma_types[] = {
	{ "f16.f16.f16.f16", "fma.rn.f16x2 #c, #a, #b, #c;", 2, true },
	{ "f32.f16.f16.f32",
	  MMA_TWO(MMA_F16("#a", "#d", "#e"), MMA_F16("#b", "#f", "#g")), 2 },
	{ "f32.bf16.bf16.f32",
	  MMA_TWO(MMA_BF16("#a", "#d", "#e"), MMA_BF16("#b", "#f", "#g")), 2 },
	{ "f32.tf32.tf32.f32",
	  "and.b32 #d, #a, 0xffffe000; and.b32 #f, #b, 0xffffe000; fma.rn.f32 #c, #d, #f, #c;",
	  1 },
	MMA_BYTES("s", "s"),
	MMA_BYTES("s", "u"),
	MMA_BYTES("u", "s"),
	MMA_BYTES("u", "u"),
};

struct mma {
	const struct mma_type *type;
	int rows,
		parts; /* a thread has rows * parts words of A, and parts of B */
	int a, b, c; /* the first operand of each */
};

static char mma_operand(int index)
{
	return "0123456789ABCD"[index];
}

/* The scratch register for a row and a column, from #w to #z. */
static char mma_sum(int row, int column)
{
	return (char)('w' + 2 * row + column);
}

static bool mma_fits(struct mma *mma, const struct statement *statement)
{
	char opcode[sizeof(statement->opcode)];

	snprintf(opcode, sizeof(opcode), "mma.sync.aligned.m%dn8k%d.row.col.%s",
		 8 * mma->rows, 4 * mma->parts * mma->type->per_word,
		 mma->type->name);
	mma->a = mma->rows * (mma->type->is_packed ? 1 : 2);
	mma->b = mma->a + mma->rows * mma->parts;
	mma->c = mma->b + mma->parts;
	return !strcmp(opcode, statement->opcode) &&
	       statement->count == mma->c + mma->a;
}

static bool mma_find(struct mma *mma, const struct statement *statement)
{
	/* Of the shapes with eight rows, only that for bytes is laid out so. */
	for (size_t i = 0; i < ARRAY_SIZE(mma_types); i++) {
		for (int size = 0; size < 3; size++) {
			*mma = (struct mma){ &mma_types[i], size ? 2 : 1,
					     size ?: 1 };
			if ((size || mma->type->per_word == 4) &&
			    mma_fits(mma, statement))
				return true;
		}
	}
	return false;
}

/* From the thread that is @lane past the one in the scratch register @first. */
static void mma_fetch(FILE *out, char to, int operand, char first, int lane)
{
	fprintf(out,
		"add.s32 #l, #%c, %d; mov.b32 #%c, $%c; shfl.sync.idx.b32 #%c, #%c, #l, 31, -1;",
		first, lane, to, mma_operand(operand), to, to);
}

static void mma_add_words(FILE *out, const struct mma *mma, int part, int lane)
{
	for (int column = 0; column < 2; column++)
		mma_fetch(out, (char)('u' + column), mma->b + part, 'n',
			  4 * column + lane);
	for (int row = 0; row < mma->rows; row++) {
		mma_fetch(out, 'a', mma->a + part * mma->rows + row, 'm', lane);
		for (int column = 0; column < 2; column++)
			fprintf(out,
				"mov.b32 #b, #%c; mov.b32 #c, #%c; %s mov.b32 #%c, #c;",
				'u' + column, mma_sum(row, column),
				mma->type->steps, mma_sum(row, column));
	}
}

/* Each packed sum has its even terms in one half, and its odd terms in the other. */
static void mma_finish_packed(FILE *out, const struct mma *mma)
{
	for (int row = 0; row < mma->rows; row++) {
		char left = mma_sum(row, 0), right = mma_sum(row, 1);

		fprintf(out,
			"prmt.b32 #a, #%c, #%c, 0x5410; prmt.b32 #b, #%c, #%c, 0x7632;"
			"add.rn.f16x2 #a, #a, #b; add.rn.f16x2 #%c, #a, $%c;",
			left, right, left, right, left,
			mma_operand(mma->c + row));
	}
	for (int row = 0; row < mma->rows; row++)
		fprintf(out, "mov.b32 $%d, #%c;", row, mma_sum(row, 0));
}

bool mma_write_steps(FILE *out, const struct statement *statement)
{
	struct mma mma;

	if (!mma_find(&mma, statement))
		return false;
	fputs("mov.u32 #l, %laneid; and.b32 #m, #l, 28; and.b32 #n, #l, 3; shl.b32 #n, #n, 3;",
	      out);
	for (int i = 0; i < 2 * mma.rows; i++) {
		if (mma.type->is_packed)
			fprintf(out, "mov.b32 #%c, 0;", mma_sum(0, i));
		else
			fprintf(out, "mov.b32 #%c, $%c;", mma_sum(0, i),
				mma_operand(mma.c + i));
	}
	for (int i = 0; i < 4 * mma.parts; i++)
		mma_add_words(out, &mma, i / 4, i % 4);
	if (mma.type->is_packed)
		mma_finish_packed(out, &mma);
	for (int i = 0; !mma.type->is_packed && i < mma.a; i++)
		fprintf(out, "mov.b32 $%d, #%c;", i, mma_sum(0, i));
	return true;
}
