// SPDX-License-Identifier: MIT
/* Reports for a terminal. */
#include <stdio.h>

#include "daemon/probe/report.h"

static const struct {
	const char *key, *name;
} ways[] = {
	{ "memory", "memory" },
	{ "to_device", "bus, to the device" },
	{ "from_device", "bus, from it" },
};

static void print_figure(double value)
{
	if (value)
		printf(value < 1000 ? " %11.3g" : " %11.0f", value);
	else
		printf(" %11s", "-");
}

static void print_device(const char *label, struct json_object *report)
{
	struct json_object *device = report_device(report);

	printf("%s%s, driver %s: %.0f compute units at %.0f MHz\n", label,
	       report_text(device, "model"), report_text(device, "driver"),
	       report_real(device, "compute_units"),
	       report_real(device, "clock_mhz"));
}

static void print_name(struct json_object *entry)
{
	printf("%-8s %-11s", report_text(entry, "type"),
	       report_text(entry, "operation"));
}

static double print_gigabytes(struct json_object *report, size_t way)
{
	return report_real(field_get(report, "bytes_per_second",
				     json_type_object),
			   ways[way].key) /
	       1e9;
}

static void print_verdict(const char *label, struct json_object *report)
{
	struct json_object *entry;

	if (!report_at(report, "slow", 0))
		printf("%sNothing that was timed is unusually slow.\n", label);
	report_for_each(entry, report, "slow")
		printf("%sSlow: %s.\n", label, report_text(entry, "text"));
}

void print_report(struct json_object *report)
{
	struct json_object *entry;

	print_device("", report);
	printf("\n%-20s %11s %11s %11s %11s %11s\n", "INSTRUCTION", "G/S",
	       "/UNIT/CLOCK", "X FP32", "LATENCY NS", "PICOJOULES");
	report_for_each(entry, report, "instructions") {
		double rate = report_real(entry, "per_second");

		print_name(entry);
		if (rate) {
			print_figure(rate / 1e9);
			print_figure(report_per_clock(report, rate));
			print_figure(report_against_fp32(report, entry));
			print_figure(report_real(entry, "latency_ns"));
			print_figure(report_real(entry, "joules") * 1e12);
			putchar('\n');
		} else {
			printf(" not measured: %s\n",
			       report_text(entry, "problem"));
		}
	}
	putchar('\n');
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		printf("%-20s", ways[i].name);
		print_figure(print_gigabytes(report, i));
		puts(" GB/s");
	}
	putchar('\n');
	print_verdict("", report);
	printf("Rewrites that would pay: %s\n",
	       report_text(report, "rewrites"));
}

static void print_pair(double one, double other)
{
	print_figure(one);
	print_figure(other);
	print_figure(one ? other / one : 0);
}

static void print_both(struct json_object *entry, struct json_object *one,
		       struct json_object *other)
{
	const char *type = field_string(entry, "type");
	const char *operation = field_string(entry, "operation");
	double a = report_rate(one, type, operation),
	       b = report_rate(other, type, operation);
	double base = report_per_clock(one, a);

	print_name(entry);
	print_pair(a / 1e9, b / 1e9);
	print_figure(base ? report_per_clock(other, b) / base : 0);
	putchar('\n');
}

void print_comparison(struct json_object *one, struct json_object *other)
{
	struct json_object *entry;

	print_device("A: ", one);
	print_device("B: ", other);
	printf("\n%-20s %11s %11s %11s %11s\n", "INSTRUCTION", "A G/S", "B G/S",
	       "B/A", "/UNIT/CLOCK");
	report_for_each(entry, one, "instructions")
		if (report_real(entry, "per_second"))
			print_both(entry, one, other);
	report_for_each(entry, other, "instructions")
		if (report_real(entry, "per_second") &&
		    !report_rate(one, field_string(entry, "type"),
				 field_string(entry, "operation")))
			print_both(entry, one, other);
	printf("\n%-20s %11s %11s %11s\n", "", "A GB/S", "B GB/S", "B/A");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		printf("%-20s", ways[i].name);
		print_pair(print_gigabytes(one, i), print_gigabytes(other, i));
		putchar('\n');
	}
	putchar('\n');
	print_verdict("A: ", one);
	print_verdict("B: ", other);
}
