// SPDX-License-Identifier: MIT
#include <string.h>

#include "libvgpu/rewrite/prelude.h"
#include "libvgpu/rewrite/recipes.h"

#define PRELUDE_FUNCTION \
	"static inline __attribute__((overloadable, always_inline)) "

/* Each also has the forms native_ and half_, so it has three bits. */
static const struct special {
	const char *name;
	enum rewrite_kind kind;
	const char *opcode; /* of the recipe */
	const char *before, *after; /* factors for the operand and the result */
} specials[] = {
	{ "exp2", REWRITE_EXP, "ex2.approx.f32", "1", "1" },
	{ "exp", REWRITE_EXP, "ex2.approx.f32", "M_LOG2E_F", "1" },
	{ "exp10", REWRITE_EXP, "ex2.approx.f32", "3.32192809f", "1" },
	{ "log2", REWRITE_LOG, "lg2.approx.f32", "1", "1" },
	{ "log", REWRITE_LOG, "lg2.approx.f32", "1", "M_LN2_F" },
	{ "log10", REWRITE_LOG, "lg2.approx.f32", "1", "0.301029996f" },
	{ "sin", REWRITE_COS, "sin.approx.f32", "1", "1" },
	{ "cos", REWRITE_COS, "cos.approx.f32", "1", "1" },
	{ "sqrt", REWRITE_SQRT, "sqrt.approx.f32", "1", "1" },
	{ "rsqrt", REWRITE_RSQRT, "rsqrt.approx.f32", "1", "1" },
};
static const char *const forms[] = { "", "native_", "half_" };

/* Their bits come after those. */
static const char *const fusions[] = { "fma", "mad" };
static const char *const dots[] = {
	"dot_4x8packed_uu_uint",
	"dot_4x8packed_us_int",
	"dot_4x8packed_su_int",
	"dot_4x8packed_ss_int",
};

#define PRELUDE_FUSIONS (ARRAY_SIZE(specials) * ARRAY_SIZE(forms))
#define PRELUDE_DOTS (PRELUDE_FUSIONS + ARRAY_SIZE(fusions))

static const char *const widths[] = { "", "2", "3", "4", "8", "16" };

static const struct real {
	const char *name;
	enum rewrite_kind split;
	const char *condition;
} reals[] = {
	{ "float", REWRITE_FMA32, "1" },
	{ "double", REWRITE_FMA64, "defined cl_khr_fp64" },
	{ "half", REWRITE_FMA16, "defined cl_khr_fp16" },
};

/* PTX's instructions in OpenCL C, by the start of their opcodes */
static const struct {
	const char *opcode, *expression;
} meanings[] = {
	{ "mov.", "$1" },
	{ "add.", "$1 + $2" },
	{ "sub.", "$1 - $2" },
	{ "mul.", "$1 * $2" },
	{ "fma.", "$1 * $2 + $3" },
	{ "max.", "fmax($1, $2)" },
	{ "min.", "fmin($1, $2)" },
	{ "shl.", "$1 << $2" },
	{ "shr.", "as_int($1) >> $2" },
	{ "setp.eq.", "$1 == $2" },
	{ "setp.lt.", "$1 < $2" },
	{ "setp.ge.", "$1 >= $2" },
	{ "setp.nan.", "isunordered($1, $2)" },
	{ "selp.", "as_uint($3) ? $1 : $2" },
};

uint64_t prelude_find(struct span name, uint32_t kinds)
{
	for (size_t form = 0; form < ARRAY_SIZE(forms); form++) {
		int skip = (int)strlen(forms[form]);

		if (name.length <= skip ||
		    strncmp(name.start, forms[form], skip) != 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(specials); i++)
			if (kinds & specials[i].kind &&
			    span_is((struct span){ name.start + skip,
						   name.length - skip },
				    specials[i].name))
				return 1ULL << (i * ARRAY_SIZE(forms) + form);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fusions); i++)
		if (kinds & REWRITE_SPLITS && span_is(name, fusions[i]))
			return 1ULL << (PRELUDE_FUSIONS + i);
	for (size_t i = 0; i < ARRAY_SIZE(dots); i++)
		if (kinds & REWRITE_DOT && span_is(name, dots[i]))
			return 1ULL << (PRELUDE_DOTS + i);
	return 0;
}

/* Every register is a uint. */
static void prelude_operand(FILE *out, const char *step, int index,
			    bool is_real)
{
	const char *at = strchr(step, ' ') + 1;
	int length;

	while (index--)
		at = strchr(at, ',') + 2;
	length = (int)strcspn(at, ",;");
	if (*at == '#' || *at == '$')
		fprintf(out, "%s(r%c)", is_real ? "as_float" : "", at[1]);
	else if (!strncmp(at, "0f", 2))
		fprintf(out, "as_float(0x%.8su)", at + 2);
	else
		fprintf(out, "%.*s%c", length, at, is_real ? 'f' : 'u');
}

static void prelude_step(FILE *out, const char *step)
{
	const char *operands = strchr(step, ' '), *at = "";
	bool is_real = !strncmp(operands - 3, "f32", 3);

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (!strncmp(step, meanings[i].opcode,
			     strlen(meanings[i].opcode)))
			at = meanings[i].expression;
	fprintf(out, "r%c = as_uint((", operands[2]);
	for (; *at; at++) {
		if (*at == '$')
			prelude_operand(out, step, *++at - '0', is_real);
		else
			fputc(*at, out);
	}
	fputs("));\n", out);
}

static void prelude_scalar(FILE *out, const struct special *special,
			   const char *name)
{
	const struct recipe_steps *recipe = recipes_of_ptx;
	bool declared[128] = { 0 };

	while (strcmp(recipe->opcode, special->opcode) != 0)
		recipe++;
	fprintf(out,
		PRELUDE_FUNCTION "float " TEXT_PREFIX "_%s(float x) {\n"
				 "uint r0, r1 = as_uint((x * %s))",
		name, special->before);
	for (const char *at = recipe->steps; (at = strchr(at, '#')); at++) {
		if (!declared[(int)at[1]])
			fprintf(out, ", r%c", at[1]);
		declared[(int)at[1]] = true;
	}
	fputs(";\n", out);
	for (const char *at = recipe->steps; *at; at = strchr(at, ';') + 1)
		prelude_step(out, at);
	fprintf(out, "return as_float(r0) * %s; }\n", special->after);
}

/* Makes the function take a vector too, by its halves. */
static void prelude_vectors(FILE *out, const char *name)
{
	for (size_t i = 1; i < ARRAY_SIZE(widths); i++) {
		bool is_odd = *widths[i] == '3';

		fprintf(out,
			PRELUDE_FUNCTION
			"float%1$s " TEXT_PREFIX "_%2$s(float%1$s x) "
			"{ return (float%1$s)(" TEXT_PREFIX
			"_%2$s(x.%3$s), " TEXT_PREFIX "_%2$s(x.%4$s)); }\n",
			widths[i], name, is_odd ? "xy" : "lo",
			is_odd ? "z" : "hi");
	}
}

/* Where @expression is NULL, the function is the built-in one. */
static void prelude_overload(FILE *out, const struct real *real,
			     const char *name, bool takes_three,
			     const char *expression)
{
	fprintf(out, "#if %s\n", real->condition);
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		char type[16];

		snprintf(type, sizeof(type), "%s%s", real->name, widths[i]);
		fprintf(out, PRELUDE_FUNCTION "%s " TEXT_PREFIX "_%s(%s x",
			type, name, type);
		if (takes_three)
			fprintf(out, ", %s y, %s z", type, type);
		fprintf(out, ") { return %s%s; }\n", expression ?: name,
			expression  ? "" :
			takes_three ? "(x, y, z)" :
				      "(x)");
	}
	fputs("#endif\n", out);
}

static void prelude_replace(FILE *out, const char *name, const char *arguments)
{
	fprintf(out,
		"#undef %1$s\n#define %1$s(%2$s) " TEXT_PREFIX "_%1$s(%2$s)\n",
		name, arguments);
}

static void prelude_special(FILE *out, const struct special *special,
			    const char *form)
{
	char name[32];

	snprintf(name, sizeof(name), "%s%s", form, special->name);
	prelude_scalar(out, special, name);
	prelude_vectors(out, name);
	for (size_t i = 1; !*form && i < ARRAY_SIZE(reals); i++)
		prelude_overload(out, &reals[i], name, false, NULL);
	prelude_replace(out, name, "x");
}

static void prelude_fusion(FILE *out, const char *name, uint32_t kinds)
{
	for (size_t i = 0; i < ARRAY_SIZE(reals); i++)
		prelude_overload(out, &reals[i], name, true,
				 kinds & reals[i].split ? "x * y + z" : NULL);
	prelude_replace(out, name, "x, y, z");
}

static void prelude_dot(FILE *out, const char *name)
{
	const char *signs = name + strlen("dot_4x8packed_");

	fprintf(out,
		PRELUDE_FUNCTION
		"%s " TEXT_PREFIX "_%s(uint x, uint y) {\n"
		"int4 p = convert_int4(as_%schar4(x)) * convert_int4(as_%schar4(y));\n"
		"return p.x + p.y + p.z + p.w; }\n",
		signs + strlen("uu_"), name, signs[0] == 'u' ? "u" : "",
		signs[1] == 'u' ? "u" : "");
	prelude_replace(out, name, "x, y");
}

/*
 * The compiler knows the divisor's type, and we do not. It is left with
 * `a * reciprocal / 1` or with `a * 1 / divisor`, so the divisor is evaluated once.
 */
static void prelude_division(FILE *out)
{
	fputs("#define " TEXT_PREFIX
	      "_if(x, yes, no) __builtin_choose_expr(_Generic(+(x)",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		fprintf(out, ", float%s: 1", widths[i]);
	fputs(", default: 0), yes, no)\n"
	      "#define " PRELUDE_OVER "(x) " TEXT_PREFIX
	      "_if(x, native_recip(" TEXT_PREFIX
	      "_if(x, (x), 1.0f)), (char)1) / " TEXT_PREFIX
	      "_if(x, (char)1, (x))\n",
	      out);
}

uint32_t prelude_write(FILE *out, uint64_t functions, uint32_t kinds,
		       bool divides)
{
	uint32_t used = divides ? REWRITE_DIVIDE : 0;

	if (kinds & REWRITE_SPLITS)
		fputs("#pragma OPENCL FP_CONTRACT OFF\n", out);
	for (size_t i = 1; functions && i < ARRAY_SIZE(reals); i++)
		fprintf(out,
			"#if %s\n#pragma OPENCL EXTENSION %s : enable\n#endif\n",
			reals[i].condition,
			strchr(reals[i].condition, ' ') + 1);
	for (size_t bit = 0; functions >> bit; bit++) {
		size_t special = bit / ARRAY_SIZE(forms);

		if (!(functions >> bit & 1))
			continue;
		if (bit < PRELUDE_FUSIONS) {
			prelude_special(out, &specials[special],
					forms[bit % ARRAY_SIZE(forms)]);
			used |= specials[special].kind;
		} else if (bit < PRELUDE_DOTS) {
			prelude_fusion(out, fusions[bit - PRELUDE_FUSIONS],
				       kinds);
		} else {
			prelude_dot(out, dots[bit - PRELUDE_DOTS]);
			used |= REWRITE_DOT;
		}
	}
	if (divides)
		prelude_division(out);
	fputs("#line 1\n", out);
	return used;
}
