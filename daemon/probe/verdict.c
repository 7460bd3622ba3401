// SPDX-License-Identifier: MIT
/*
 * What is unusually slow, by the rates of other instructions on the same device, and
 * which rewrites would pay.
 */
#include <stdio.h>
#include <string.h>

#include "daemon/probe/report.h"
#include "libvgpu/rewrite/kinds.h"

/* A CPU has no units for these, so it is allowed so many times as much. */
#define VERDICT_CPU_ALLOWANCE 8

static const struct rule {
	const char *type, *operation;
	const char *base_type, *base_operation;
	double times; /* slower than the base, from which it is unusual */
	enum rewrite_kind rewrite;
	bool is_special;
	double cost; /* of the rewrite, likewise; 0 if it pays once it is unusual */
} rules[] = {
	{ "fp64", "multiply", "fp32", "multiply", 8 },
	{ "fp16", "multiply", "fp32", "multiply", 3, REWRITE_FP16, .cost = 12 },
	{ "fp16x2", "multiply", "fp32", "multiply", 1.5, REWRITE_FP16,
	  .cost = 12 },
	{ "int32", "add", "fp32", "add", 8 },
	{ "int32", "multiply", "fp32", "multiply", 8 },
	{ "fp32", "multiply", "int32", "multiply", 4 },
	{ "fp32", "divide", "fp32", "multiply", 64, REWRITE_DIVIDE, true },
	{ "fp32", "sqrt", "fp32", "multiply", 64, REWRITE_SQRT, true },
	{ "fp32", "rsqrt", "fp32", "multiply", 64, REWRITE_RSQRT, true },
	{ "fp32", "exp", "fp32", "multiply", 64, REWRITE_EXP, true },
	{ "fp32", "log", "fp32", "multiply", 128, REWRITE_LOG, true },
	{ "fp32", "cos", "fp32", "multiply", 128, REWRITE_COS, true },
	{ "int8x4", "dot", "int32", "fma", 1, REWRITE_DOT, .cost = 4 },
	{ "int8x4", "tensor", "int8x4", "dot", 1.5, REWRITE_TENSOR,
	  .cost = 12 },
	{ "fp16x2", "tensor", "fp16x2", "fma", 1.5, REWRITE_TENSOR,
	  .cost = 12 },
};

static const struct real {
	const char *type;
	uint32_t rewrites; /* for a slow FMA */
} reals[] = {
	/* An exact division is made of FMAs that no split reaches. */
	{ "fp32", REWRITE_FMA32 | REWRITE_DIVIDE },
	{ "fp64", REWRITE_FMA64 },
	{ "fp16", REWRITE_FMA16 },
	{ "fp16x2", REWRITE_FMA16 },
};

static void verdict_add(struct json_object *slow, const char *type,
			const char *operation, double times, const char *base)
{
	struct json_object *entry = must_have(json_object_new_object());
	char text[160];

	snprintf(text, sizeof(text), "%s %s is %.3g times slower than %s", type,
		 operation, times, base);
	field_add_string(entry, "type", type);
	field_add_string(entry, "operation", operation);
	field_add_string(entry, "text", text);
	json_object_array_add(slow, entry);
}

static uint32_t verdict_on_fma(struct json_object *report,
			       struct json_object *slow,
			       const struct real *real)
{
	double fused = report_rate(report, real->type, "fma");
	double add = report_rate(report, real->type, "add");
	double multiply = report_rate(report, real->type, "multiply");
	double apart = add && multiply ? 1 / (1 / add + 1 / multiply) : 0;

	if (!fused || apart <= 1.25 * fused)
		return 0;
	verdict_add(slow, real->type, "fma", apart / fused,
		    "a multiply and an add");
	return real->rewrites;
}

static uint32_t verdict_on_rule(struct json_object *report,
				struct json_object *slow,
				const struct rule *rule)
{
	bool is_cpu =
		!strcmp(report_text(report_device(report), "kind"), "cpu");
	double own = report_rate(report, rule->type, rule->operation);
	double base =
		report_rate(report, rule->base_type, rule->base_operation);
	double times = rule->times *
		       (is_cpu && rule->is_special ? VERDICT_CPU_ALLOWANCE : 1);
	char name[32];

	if (!own || base / own <= times)
		return 0;
	snprintf(name, sizeof(name), "%s %s", rule->base_type,
		 rule->base_operation);
	verdict_add(slow, rule->type, rule->operation, base / own, name);
	/* The accurate special functions are as slow as the FMAs in them. */
	if (rule->is_special)
		base = MIN(base, report_rate(report, "fp32", "fma") ?: base);
	return base / own > (rule->cost ?: times) ? rule->rewrite : 0;
}

void verdict_give(struct json_object *report)
{
	struct json_object *slow = must_have(json_object_new_array());
	uint32_t rewrites = 0;

	for (size_t i = 0; i < ARRAY_SIZE(reals); i++)
		rewrites |= verdict_on_fma(report, slow, &reals[i]);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		rewrites |= verdict_on_rule(report, slow, &rules[i]);
	json_object_object_add(report, "slow", slow);
	field_add_string(report, "rewrites", REWRITE_TEXT(rewrites));
}
