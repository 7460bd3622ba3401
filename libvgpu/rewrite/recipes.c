// SPDX-License-Identifier: MIT
#include "libvgpu/rewrite/recipes.h"

/* Each polynomial is a least-squares fit on Chebyshev's nodes. */

/*
 * Adding 1.5 * 2^23 rounds to a whole number, which is then in the low bits. That
 * takes no conversion, for conversions share a unit with the special functions.
 * The power of two is applied in halves, so that it may overflow or underflow.
 */
#define EXP2                                                \
	"mov.f32 #x, $1;"                                   \
	"max.f32 #f, #x, -160.0;"                           \
	"min.f32 #f, #f, 129.0;"                            \
	"add.rn.f32 #i, #f, 12582912.0;"                    \
	"sub.rn.f32 #n, #i, 12582912.0;"                    \
	"sub.rn.f32 #f, #f, #n;"                            \
	"fma.rn.f32 #p, #f, 0.000154614475, 0.00133908674;" \
	"fma.rn.f32 #p, #p, #f, 0.00961805667;"             \
	"fma.rn.f32 #p, #p, #f, 0.055503571;"               \
	"fma.rn.f32 #p, #p, #f, 0.240226509;"               \
	"fma.rn.f32 #p, #p, #f, 0.693147188;"               \
	"fma.rn.f32 #p, #p, #f, 1.0;"                       \
	"sub.s32 #i, #i, 0x4b3fff02;"                       \
	"shr.s32 #h, #i, 1;"                                \
	"sub.s32 #i, #i, #h;"                               \
	"shl.b32 #h, #h, 23;"                               \
	"shl.b32 #i, #i, 23;"                               \
	"mul.rn.f32 #p, #p, #h;"                            \
	"mul.rn.f32 #p, #p, #i;"                            \
	"setp.nan.f32 #P, #x, #x;"                          \
	"selp.f32 $0, #x, #p, #P;"

/* Puts the operand in #x, and in #m with a tiny one made 2^32 times as large. */
#define ENLARGE                               \
	"mov.f32 #x, $1;"                     \
	"setp.lt.f32 #T, #x, 0f0D800000;"     \
	"selp.f32 #m, 4294967296.0, 1.0, #T;" \
	"mul.rn.f32 #m, #m, #x;"

/* A result of #p, or that for a zero, for infinity or for a negative operand. */
#define FINISH(zero, infinity)               \
	"setp.eq.f32 #P, #x, 0.0;"           \
	"selp.f32 #p, " zero ", #p, #P;"     \
	"setp.eq.f32 #P, #x, 0f7F800000;"    \
	"selp.f32 #p, " infinity ", #p, #P;" \
	"setp.ge.f32 #P, #x, 0.0;"           \
	"selp.f32 $0, #p, 0f7FFFFFFF, #P;"

/* The operand is 2^e * (1 + f), with 1 + f between the roots of a half and of two. */
#define LOG2                                            \
	"sub.s32 #e, #m, 0x3f3504f3;"                   \
	"shr.s32 #e, #e, 23;"                           \
	"shl.b32 #f, #e, 23;"                           \
	"sub.s32 #f, #m, #f;"                           \
	"sub.rn.f32 #f, #f, 1.0;"                       \
	"add.s32 #e, #e, 0x4b400000;"                   \
	"selp.f32 #n, 12582944.0, 12582912.0, #T;"      \
	"sub.rn.f32 #e, #e, #n;"                        \
	"fma.rn.f32 #p, #f, 0.126148466, -0.207421035;" \
	"fma.rn.f32 #p, #p, #f, 0.215669859;"           \
	"fma.rn.f32 #p, #p, #f, -0.23892034;"           \
	"fma.rn.f32 #p, #p, #f, 0.287918324;"           \
	"fma.rn.f32 #p, #p, #f, -0.360704828;"          \
	"fma.rn.f32 #p, #p, #f, 0.48091061;"            \
	"fma.rn.f32 #p, #p, #f, -0.721347333;"          \
	"fma.rn.f32 #p, #p, #f, 1.442695;"              \
	"fma.rn.f32 #p, #p, #f, #e;"

/* The angle as #r turns from -0.5 to 0.5, and that squared as #s. */
#define TURNS                             \
	"mov.f32 #x, $1;"                 \
	"mul.rn.f32 #r, #x, 0.159154943;" \
	"add.rn.f32 #n, #r, 12582912.0;"  \
	"sub.rn.f32 #n, #n, 12582912.0;"  \
	"sub.rn.f32 #r, #r, #n;"          \
	"max.f32 #r, #r, -0.5;"           \
	"min.f32 #r, #r, 0.5;"            \
	"mul.rn.f32 #s, #r, #r;"

/* The last step of these two gives a NaN for an angle that is not finite. */
#define SIN                                           \
	"fma.rn.f32 #p, #s, -12.3450399, 41.2584013;" \
	"fma.rn.f32 #p, #p, #s, -76.5941443;"         \
	"fma.rn.f32 #p, #p, #s, 81.5978488;"          \
	"fma.rn.f32 #p, #p, #s, -41.3415053;"         \
	"fma.rn.f32 #p, #p, #s, 6.28318411;"          \
	"mul.rn.f32 #p, #p, #r;"                      \
	"fma.rn.f32 $0, #x, 0.0, #p;"

#define COS                                           \
	"fma.rn.f32 #p, #s, 6.54277809, -25.9790717;" \
	"fma.rn.f32 #p, #p, #s, 60.1712161;"          \
	"fma.rn.f32 #p, #p, #s, -85.4506773;"         \
	"fma.rn.f32 #p, #p, #s, 64.9391567;"          \
	"fma.rn.f32 #p, #p, #s, -19.7392057;"         \
	"fma.rn.f32 #p, #p, #s, 1.0;"                 \
	"fma.rn.f32 $0, #x, 0.0, #p;"

#define NEWTON                        \
	"mul.rn.f32 #t, #h, #p;"      \
	"fma.rn.f32 #t, #t, #p, 0.5;" \
	"fma.rn.f32 #p, #p, #t, #p;"

/* Halving the bits about halves the exponent, for a first guess within 4%. */
#define INVERSE_ROOT                  \
	ENLARGE                       \
	"shr.s32 #p, #m, 1;"          \
	"sub.s32 #p, 0x5f376000, #p;" \
	"mul.rn.f32 #h, #m, -0.5;" NEWTON NEWTON NEWTON

#define RSQRT                            \
	INVERSE_ROOT                     \
	"selp.f32 #t, 65536.0, 1.0, #T;" \
	"mul.rn.f32 #p, #p, #t;"         \
	"add.s32 #t, #x, 0x7f800000;" FINISH("#t", "0.0")

#define SQRT                                \
	INVERSE_ROOT                        \
	"mul.rn.f32 #p, #p, #m;"            \
	"selp.f32 #t, 0f37800000, 1.0, #T;" \
	"mul.rn.f32 #p, #p, #t;" FINISH("#x", "#x")

#define DIVIDE "rcp.approx~.f32 #r, $2; mul.rn~.f32 $0, $1, #r;"

/* ptxas never fuses an instruction whose rounding is spelt out. */
#define SPLIT(opcode, type, kind, t)                                           \
	{                                                                      \
		opcode "." type, kind, 4,                                      \
			"mul^~." type " " t ", $1, $2; add^~&." type " $0, " t \
			", $3;"                                                \
	}
#define UNFUSE(type, kind)                                             \
	{                                                              \
		"mul." type, kind, 3, "mul.rn~&." type " $0, $1, $2;", \
			RECIPE_FUSIBLE                                 \
	}

#define BYTE(a, b, at) \
	"bfe." a " #a, $1, " at ", 8; bfe." b " #b, $2, " at ", 8;"
/* clang-format off */
#define DOT(a, b) \
	{ "dp4a." a "." b, REWRITE_DOT, 4, \
	  BYTE(a, b, "0") "mad.lo.s32 #s, #a, #b, $3;" \
	  BYTE(a, b, "8") "mad.lo.s32 #s, #a, #b, #s;" \
	  BYTE(a, b, "16") "mad.lo.s32 #s, #a, #b, #s;" \
	  BYTE(a, b, "24") "mad.lo.s32 $0, #a, #b, #s;" }

/* Halves in FP32: #a to #c are the low ones, and #d to #f the high. */
#define WIDEN(low, from) "cvt.f32.f16 " low ", " from ";"
#define WIDEN_TWO(low, high, from) \
	"mov.b32 {#L, #H}, " from ";" WIDEN(low, "#L") WIDEN(high, "#H")
#define NARROW "cvt.rn.f16.f32 $0, #a;"
#define NARROW_TWO \
	"cvt.rn.f16.f32 #L, #a; cvt.rn.f16.f32 #H, #d; mov.b32 $0, {#L, #H};"
#define HALF(op) \
	{ op ".f16", REWRITE_FP16, 3, \
	  WIDEN("#a", "$1") WIDEN("#b", "$2") \
	  op ".rn&.f32 #a, #a, #b;" NARROW }
#define HALVES(op) \
	{ op ".f16x2", REWRITE_FP16, 3, \
	  WIDEN_TWO("#a", "#d", "$1") WIDEN_TWO("#b", "#e", "$2") \
	  op ".rn&.f32 #a, #a, #b;" op ".rn&.f32 #d, #d, #e;" NARROW_TWO }
#define FMA_HALF \
	WIDEN("#a", "$1") WIDEN("#b", "$2") WIDEN("#c", "$3") \
	"fma.rn&.f32 #a, #a, #b, #c;" NARROW
#define FMA_HALVES \
	WIDEN_TWO("#a", "#d", "$1") WIDEN_TWO("#b", "#e", "$2") \
	WIDEN_TWO("#c", "#f", "$3") \
	"fma.rn&.f32 #a, #a, #b, #c; fma.rn&.f32 #d, #d, #e, #f;" NARROW_TWO
/* clang-format on */

const struct recipe_steps recipes_of_ptx[] = {
	HALF("add"),
	HALF("sub"),
	HALF("mul"),
	HALVES("add"),
	HALVES("sub"),
	HALVES("mul"),
	{ "fma.f16", REWRITE_FP16, 4, FMA_HALF },
	{ "fma.f16x2", REWRITE_FP16, 4, FMA_HALVES },
	SPLIT("fma", "f32", REWRITE_FMA32, "#t"),
	SPLIT("mad", "f32", REWRITE_FMA32, "#t"),
	UNFUSE("f32", REWRITE_FMA32),
	SPLIT("fma", "f64", REWRITE_FMA64, "#N"),
	SPLIT("mad", "f64", REWRITE_FMA64, "#N"),
	UNFUSE("f64", REWRITE_FMA64),
	SPLIT("fma", "f16", REWRITE_FMA16, "#H"),
	UNFUSE("f16", REWRITE_FMA16),
	SPLIT("fma", "f16x2", REWRITE_FMA16, "#t"),
	UNFUSE("f16x2", REWRITE_FMA16),
	{ "ex2.approx.f32", REWRITE_EXP, 2, EXP2 },
	{ "lg2.approx.f32", REWRITE_LOG, 2,
	  ENLARGE LOG2 FINISH("0fFF800000", "#x") },
	{ "sin.approx.f32", REWRITE_COS, 2, TURNS SIN },
	{ "cos.approx.f32", REWRITE_COS, 2, TURNS COS },
	{ "sqrt.approx.f32", REWRITE_SQRT, 2, SQRT },
	{ "sqrt.f32", REWRITE_SQRT, 2, SQRT, RECIPE_NEAREST },
	{ "rsqrt.approx.f32", REWRITE_RSQRT, 2, RSQRT },
	{ "div.f32", REWRITE_DIVIDE, 3, DIVIDE, RECIPE_NEAREST },
	{ "div.full.f32", REWRITE_DIVIDE, 3, DIVIDE },
	{ "rcp.f32", REWRITE_DIVIDE, 2, "rcp.approx~.f32 $0, $1;",
	  RECIPE_NEAREST },
	DOT("u32", "u32"),
	DOT("u32", "s32"),
	DOT("s32", "u32"),
	DOT("s32", "s32"),
	{},
};
