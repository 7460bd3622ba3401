// SPDX-License-Identifier: MIT
/*
 * The real nvidia-smi gets memory and load from our NVML, but lists processes
 * through a private interface. This stands before it on a tenant's PATH, and
 * leaves the processes of other vGPUs out of what it prints. For an isolated
 * tenant it adds the vGPU's own.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libvgpu/base/paths.h"
#include "libvgpu/cuda/nvml/listing.h"

#define SMI_IN_GUEST PATHS_GUEST_DRIVER "/bin/nvidia-smi"
#define SMI_FILE "--filename"
#define SMI_QUERY "--query-compute-apps"

struct filter {
	const char *fields; /* of the caller's query, before which we put a pid */
	bool lacks_units;
	bool monitor;
	bool in_table; /* of processes */
	char held[1024]; /* lines of a record whose pid is yet to come */
	int dropping_below; /* the indent of a record that is left out, or 0 */
};

static struct card cards[CARDS_MAX];
static size_t card_count;
static bool smi_has_listed; /* a process of ours, in this report */

static bool smi_is_ours(long pid)
{
	static struct vgpu_activity activity;

	for (size_t i = 0; i < card_count; i++) {
		if (vgpu_endpoint_call(&cards[i].end, VGPU_IOC_GET_ACTIVITY,
				       &activity))
			continue;
		for (size_t n = 0;
		     n < MIN(activity.process_count, VGPU_ACTIVITY_PROCESSES);
		     n++)
			if (activity.processes[n].pid == pid)
				return true;
	}
	return false;
}

/* Whether the word after @skip others is the pid of somebody else's process. */
static bool smi_names_other(const char *line, int skip)
{
	char *end;
	long pid;

	for (line += strspn(line, " "); skip; skip--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	pid = strtol(line, &end, 10);
	if (end == line)
		return false;
	if (!smi_is_ours(pid))
		return true;
	smi_has_listed = true;
	return false;
}

static bool smi_starts(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* The reports of -q and -q -x, where a process is several lines. */
static void smi_filter_record(struct filter *filter, const char *line)
{
	int indent = (int)strspn(line, " \t");
	const char *text = line + indent;
	bool is_xml = smi_starts(text, "<pid>");

	if (filter->dropping_below && (indent > filter->dropping_below ||
				       smi_starts(text, "</process_info>")))
		return;
	filter->dropping_below = 0;
	if ((smi_starts(text, "<process_info>") ||
	     smi_starts(text, "<gpu_instance_id>") ||
	     smi_starts(text, "<compute_instance_id>") ||
	     smi_starts(text, "GPU instance ID") ||
	     smi_starts(text, "Compute instance ID")) &&
	    strlen(filter->held) + strlen(line) < sizeof(filter->held)) {
		memcpy(strchr(filter->held, '\0'), line, strlen(line) + 1);
		return;
	}
	if (is_xml ? smi_names_other(text + strlen("<pid>"), 0) :
		     smi_starts(text, "Process ID") && smi_names_other(text, 3))
		filter->dropping_below = indent - is_xml;
	else
		printf("%s%s", filter->held, line);
	filter->held[0] = '\0';
}

static bool smi_lacks_ours(void)
{
	return card_count == 1 && !smi_has_listed && listing_is_needed(cards);
}

/* Returns whether our rows take the place of @line. */
static bool smi_complete_table(const char *line)
{
	bool is_empty = strstr(line, "No running processes");

	if ((is_empty || *line == '+') && smi_lacks_ours())
		smi_has_listed =
			listing_print_table(cards, (int)strcspn(line, "\n"));
	return is_empty && smi_has_listed;
}

static void smi_filter(struct filter *filter, const char *line)
{
	const char *comma = strstr(line, ", ");

	if (smi_starts(line, "| Processes:"))
		smi_has_listed = false;
	if (filter->in_table && smi_complete_table(line))
		return;
	filter->in_table = smi_starts(line, "| Processes:") ||
			   (filter->in_table && *line == '|');
	if ((filter->fields && smi_names_other(line, 0)) ||
	    (filter->in_table && smi_names_other(line, 4)) ||
	    (filter->monitor && *line != '#' && smi_names_other(line, 1)))
		return;
	if (filter->fields && comma)
		line = comma + 2;
	smi_filter_record(filter, line);
}

static void smi_read_argument(struct filter *filter, char **argument)
{
	const char *fields = argument[1];

	if (!strcmp(*argument, SMI_QUERY) && fields) {
		if (asprintf(&argument[1], "pid,%s", fields) > 0)
			filter->fields = fields;
	} else if (smi_starts(*argument, SMI_QUERY "=")) {
		fields = *argument + strlen(SMI_QUERY "=");
		if (asprintf(argument, SMI_QUERY "=pid,%s", fields) > 0)
			filter->fields = fields;
	} else if (strstr(*argument, "nounits")) {
		filter->lacks_units = true;
	}
}

/* Takes the report's file out of @argv, since that must pass through us too. */
static const char *smi_take_file(char **argv)
{
	const char *file = NULL;
	char **kept = argv;

	for (; *argv; argv++) {
		if (smi_starts(*argv, SMI_FILE "="))
			file = *argv + strlen(SMI_FILE "=");
		else if (argv[1] &&
			 (!strcmp(*argv, "-f") || !strcmp(*argv, SMI_FILE)))
			file = *++argv;
		else
			*kept++ = *argv;
	}
	*kept = NULL;
	return file;
}

/* Where a container or a guest has it, or else the first other one on PATH. */
static const char *smi_find_vendors(void)
{
	char *folders = strdupa(getenv("PATH") ?: ""), *folder;
	char self[PATH_MAX] = "", real[PATH_MAX];
	static char path[PATH_MAX];

	if (!access(PATHS_CONTAINER_SMI, X_OK))
		return PATHS_CONTAINER_SMI;
	if (!access(SMI_IN_GUEST, X_OK))
		return SMI_IN_GUEST;
	if (!realpath("/proc/self/exe", self))
		return NULL;
	while ((folder = strsep(&folders, ":"))) {
		snprintf(path, sizeof(path), "%s/nvidia-smi", folder);
		if (realpath(path, real) && strcmp(real, self) != 0 &&
		    !access(path, X_OK))
			return path;
	}
	return NULL;
}

static FILE *smi_start(const char *program, char **argv, pid_t *child)
{
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	errno = posix_spawn(child, program, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (errno)
		return NULL;
	close(ends[1]);
	return fdopen(ends[0], "r");
}

int main(int argc, char **argv)
{
	struct filter filter = { .monitor = argc > 1 &&
					    !strcmp(argv[1], "pmon") };
	const char *program = smi_find_vendors(), *file = NULL;
	char *line = NULL;
	size_t room = 0;
	int status = 0;
	FILE *output;
	pid_t child;

	/* To other subcommands, -f may mean something else. */
	if (filter.monitor || (argc > 1 && *argv[1] == '-'))
		file = smi_take_file(argv + 1);
	if (file && !freopen(file, "w", stdout)) {
		cards_complain("cannot write %s: %s", file, strerror(errno));
		return EXIT_FAILURE;
	}
	for (int i = 1; argv[i]; i++)
		smi_read_argument(&filter, &argv[i]);
	output = program ? smi_start(program, argv, &child) : NULL;
	if (!output) {
		cards_complain("cannot run NVIDIA's nvidia-smi: %s",
			       program ? strerror(errno) : "it is not on PATH");
		return 127;
	}
	card_count = cards_find_monitored(cards);
	setlinebuf(stdout);
	while (getline(&line, &room, output) > 0)
		smi_filter(&filter, line);
	fputs(filter.held, stdout);
	free(line);
	waitpid(child, &status, 0);
	if (!status && filter.fields && smi_lacks_ours())
		listing_print_fields(cards, filter.fields, !filter.lacks_units);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
