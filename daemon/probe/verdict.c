// SPDX-License-Identifier: MIT
/* What is unusually slow, by the rates of other instructions on the same device. */
#include <stdio.h>
#include <string.h>

#include "daemon/probe/report.h"

/* A CPU has no units for these, so it is allowed so many times as much. */
#define VERDICT_CPU_ALLOWANCE 8

static const struct rule {
	const char *type, *operation;
	const char *base_type, *base_operation;
	double times; /* slower than the base, from which it is unusual */
	bool is_special;
} rules[] = {
	{ "fp64", "multiply", "fp32", "multiply", 8 },
	{ "fp16", "multiply", "fp32", "multiply", 3 },
	{ "fp16x2", "multiply", "fp32", "multiply", 1.5 },
	{ "int32", "add", "fp32", "add", 8 },
	{ "int32", "multiply", "fp32", "multiply", 8 },
	{ "fp32", "multiply", "int32", "multiply", 4 },
	{ "fp32", "divide", "fp32", "multiply", 64, true },
	{ "fp32", "sqrt", "fp32", "multiply", 64, true },
	{ "fp32", "rsqrt", "fp32", "multiply", 64, true },
	{ "fp32", "exp", "fp32", "multiply", 64, true },
	{ "fp32", "log", "fp32", "multiply", 128, true },
	{ "fp32", "cos", "fp32", "multiply", 128, true },
	{ "int8x4", "dot", "int32", "fma", 1 },
	{ "int8x4", "tensor", "int8x4", "dot", 1.5 },
	{ "fp16x2", "tensor", "fp16x2", "fma", 1.5 },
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

static void verdict_on_fma(struct json_object *report, struct json_object *slow,
			   const char *type)
{
	double fused = report_rate(report, type, "fma");
	double add = report_rate(report, type, "add");
	double multiply = report_rate(report, type, "multiply");
	double apart = add && multiply ? 1 / (1 / add + 1 / multiply) : 0;

	if (fused && apart > 1.25 * fused)
		verdict_add(slow, type, "fma", apart / fused,
			    "a multiply and an add");
}

void verdict_give(struct json_object *report)
{
	static const char *const reals[] = { "fp32", "fp64", "fp16", "fp16x2" };
	bool is_cpu =
		!strcmp(report_text(report_device(report), "kind"), "cpu");
	struct json_object *slow = must_have(json_object_new_array());

	for (size_t i = 0; i < ARRAY_SIZE(reals); i++)
		verdict_on_fma(report, slow, reals[i]);
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules);
	     rule++) {
		double own = report_rate(report, rule->type, rule->operation);
		double base = report_rate(report, rule->base_type,
					  rule->base_operation);
		char name[32];

		snprintf(name, sizeof(name), "%s %s", rule->base_type,
			 rule->base_operation);
		if (own &&
		    base / own > rule->times * (is_cpu && rule->is_special ?
							VERDICT_CPU_ALLOWANCE :
							1))
			verdict_add(slow, rule->type, rule->operation,
				    base / own, name);
	}
	json_object_object_add(report, "slow", slow);
}
