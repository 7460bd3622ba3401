// SPDX-License-Identifier: MIT
/* vgpuctl trace: collects from the daemon until the time is up or a signal. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpuctl/chart.h"
#include "daemon/vgpuctl/vgpuctl.h"

#define TRACE_POLL_NS (25 * NSEC_PER_MSEC)

static volatile sig_atomic_t trace_interrupted;

static void trace_interrupt(int signal)
{
	trace_interrupted = 1;
}

/* A second signal ends us even if the daemon or the output is stuck. */
static void trace_catch_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction once = { .sa_handler = trace_interrupt,
					.sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction old;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaction(signals[i], &once, &old);
		if (signals[i] == SIGHUP && old.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &old, NULL);
	}
}

static void trace_draw(struct chart *chart, struct vgpu_record *list)
{
	for (size_t i = 0; i < vgpu_record_count(list); i++)
		chart_add(chart, vgpu_record_at(list, i));
	vgpu_record_free(list);
}

/* Waits for the next collection, and says whether that is the last. */
static bool trace_pause(uint64_t end)
{
	uint64_t now = vgpu_now_ns();
	struct timespec pause = {};

	if (now < end && !trace_interrupted)
		pause.tv_nsec = (long)MIN(end - now, TRACE_POLL_NS);
	nanosleep(&pause, NULL);
	return trace_interrupted || vgpu_now_ns() >= end;
}

static int trace_follow(const struct invocation *call, struct chart *chart,
			FILE *out)
{
	uint64_t end = call->duration_ns ? vgpu_now_ns() + call->duration_ns :
					   UINT64_MAX;
	struct vgpu_record *list;
	bool last = false;

	if (!call->duration_ns)
		fputs("Tracing; press Ctrl-C to end.\n", stderr);
	while (!last && !fflush(out) && !ferror(out)) {
		last = trace_pause(end);
		if (vgpu_manager_trace(call->manager, &list))
			return complain_of(call->manager);
		trace_draw(chart, list);
	}
	return EXIT_SUCCESS;
}

/* Whatever ends the trace, the file is completed. Consumes @first. */
static int trace_write(const struct invocation *call, struct vgpu_record *first,
		       FILE *out)
{
	struct chart *chart = chart_begin(out);
	uint64_t dropped;
	int status;

	if (!chart) {
		vgpu_record_free(first);
		return complain("out of memory");
	}
	trace_draw(chart, first);
	status = trace_follow(call, chart, out);
	dropped = chart_end(chart);
	if (dropped)
		complain(
			"warning: %" PRIu64
			" events were dropped because they were not read in time (the trace marks each gap)",
			dropped);
	return status;
}

int trace_command(const struct invocation *call)
{
	struct vgpu_record *first;
	int status, failed;
	FILE *out;

	trace_catch_signals();
	/* First, so that a refusal leaves an older file as it was. */
	if (vgpu_manager_trace(call->manager, &first))
		return complain_of(call->manager);
	if (!strcmp(call->operands[0], "-"))
		return trace_write(call, first, stdout);
	out = fopen(call->operands[0], "we");
	if (!out) {
		status = complain("cannot write %s: %m", call->operands[0]);
		vgpu_record_free(first);
		return status;
	}
	status = trace_write(call, first, out);
	failed = ferror(out);
	if (fclose(out) || failed)
		return complain("cannot write %s: %m", call->operands[0]);
	return status;
}
