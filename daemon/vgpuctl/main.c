// SPDX-License-Identifier: MIT
/* The command line. Everything else goes through libvgpu. */
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpuctl/vgpuctl.h"
#include "libvgpu/control/error.h"
#include "libvgpu/control/size.h"

/* What getopt_long() returns, and what a command accepts */
enum {
	OPTION_HELP = 1 << 8,
	OPTION_VERSION = 1 << 9,
	OPTION_JSON = 1 << 10,
	OPTION_FORCE = 1 << 11,
	OPTION_PROFILE = 1 << 12,
	OPTION_IDENTITY = 1 << 13,
	OPTION_LIMIT = 1 << 14,
	OPTION_DURATION = 1 << 15,
};

#define DURATION_MAX_US (1440 * 60000000ULL)
#define PARSED (-1) /* not an exit status: go on */

static const struct option options[] = {
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "force", no_argument, NULL, OPTION_FORCE },
	{ "profile", required_argument, NULL, OPTION_PROFILE },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "name", required_argument, NULL, OPTION_IDENTITY },
	{ "device", required_argument, NULL, OPTION_IDENTITY },
	{ "uuid", required_argument, NULL, OPTION_IDENTITY },
	{ "owner", required_argument, NULL, OPTION_IDENTITY },
	{ "memory", required_argument, NULL, OPTION_LIMIT },
	{ "weight", required_argument, NULL, OPTION_LIMIT },
	{ "cap", required_argument, NULL, OPTION_LIMIT },
	{ "priority", required_argument, NULL, OPTION_LIMIT },
	{ "bandwidth", required_argument, NULL, OPTION_LIMIT },
	{},
};

static const struct command {
	const char *name;
	int (*run)(const struct invocation *call);
	const char *operand;
	int options;
	const char *synopsis;
	const char *summary;
} commands[] = {
	{ "devices", query_devices, NULL, OPTION_JSON, "[--json]",
	  "List the devices that can be split" },
	{ "profiles", query_profiles, NULL, OPTION_JSON, "[--json]",
	  "List the sizes of vGPU, and how many more of each fit" },
	{ "list", query_list, NULL, OPTION_JSON, "[--json]", "List the vGPUs" },
	{ "show", query_show, "NAME", OPTION_JSON, "NAME [--json]",
	  "Show a vGPU's limits and use" },
	{ "create", manage_create, "PROFILE",
	  OPTION_IDENTITY | OPTION_LIMIT | OPTION_JSON,
	  "PROFILE [OPTIONS] [LIMITS] [--json]",
	  "Create a vGPU and print its UUID" },
	{ "set", manage_set, "NAME", OPTION_LIMIT, "NAME LIMITS",
	  "Change a vGPU's limits while it runs" },
	{ "destroy", manage_destroy, "NAME", OPTION_FORCE, "NAME [--force]",
	  "Destroy a vGPU; one in use needs --force" },
	{ "run", run_command, "NAME",
	  OPTION_PROFILE | OPTION_IDENTITY | OPTION_LIMIT,
	  "NAME[,NAME...] -- CMD...\n"
	  "       vgpuctl run --profile PROFILE [OPTIONS] [LIMITS] -- CMD...",
	  "Run a program on vGPUs, or on a temporary one" },
	{ "trace", trace_command, "FILE", OPTION_DURATION,
	  "FILE [--duration TIME]",
	  "Record a timeline of leases and waits, for Perfetto" },
	{ "xml", query_xml, "NAME", 0, "NAME",
	  "Print a vGPU's <hostdev> element for libvirt" },
};

static void complain_va(const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	error_sanitise(text, strlen(text));
	fprintf(stderr, "vgpuctl: %s\n", text);
}

int complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain_va(format, args);
	va_end(args);
	return EXIT_FAILURE;
}

int complain_of(const struct vgpu_manager *manager)
{
	return complain("%s", vgpu_manager_error(manager));
}

static VGPU_PRINTF(2, 3) int misused(const struct command *command,
				     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain_va(format, args);
	va_end(args);
	if (command)
		fprintf(stderr, "Usage: vgpuctl %s %s\n", command->name,
			command->synopsis);
	return EXIT_USAGE;
}

static void help_all(FILE *out)
{
	fputs("Usage: vgpuctl COMMAND [ARGUMENTS]\n\n"
	      "Split a GPU into virtual GPUs, and run programs on them.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name,
			commands[i].summary);
	fputs("\nTry:  vgpuctl run --profile time-1of4 -- clinfo\n"
	      "'vgpuctl COMMAND --help' and vgpuctl(1) say more.\n",
	      out);
}

static int help(const struct command *command)
{
	if (!command) {
		help_all(stdout);
		return EXIT_SUCCESS;
	}
	printf("Usage: vgpuctl %s %s\n\n%s.\n", command->name,
	       command->synopsis, command->summary);
	if (command->operand && !strcmp(command->operand, "NAME"))
		puts("NAME is a name or a UUID.");
	if (command->options & OPTION_DURATION)
		puts("FILE may be '-'. It records until Ctrl-C, or for a TIME such as 500ms or 5s.");
	if (command->options & OPTION_IDENTITY)
		puts("\nOPTIONS:\n"
		     "  --name NAME           letters, digits, '.', '_' and '-'\n"
		     "  --device DEV          by default, the first that has room\n"
		     "  --uuid UUID           by default, a random one\n"
		     "  --owner USER[:GROUP]  who may use it; by default, you");
	if (command->options & OPTION_LIMIT)
		puts("\nLIMITS:\n"
		     "  --memory SIZE               such as 4G, 512MiB or 25%\n"
		     "  --weight 1..10000           its share of a contended device\n"
		     "  --cap PERCENT|none          a ceiling on its device time\n"
		     "  --priority high|normal|low  who goes next\n"
		     "  --bandwidth SIZE|none       for copies, per second");
	return EXIT_SUCCESS;
}

static int version(void)
{
	puts("vgpuctl " VGPU_VERSION);
	return EXIT_SUCCESS;
}

static int parse_duration(const char *text, struct invocation *call)
{
	uint64_t us;

	if (size_parse_duration(text, &us) || us < 1000 || us > DURATION_MAX_US)
		return misused(
			NULL,
			"invalid duration '%.64s': give a time from 1ms to 1440min, such as 5s",
			text);
	call->duration_ns = us * NSEC_PER_USEC;
	return PARSED;
}

static int parse_option(const struct command *command,
			const struct option *option, struct invocation *call)
{
	if (!(option->val & command->options))
		return misused(command, "'%s' does not take --%s",
			       command->name, option->name);
	call->json |= option->val == OPTION_JSON;
	call->force |= option->val == OPTION_FORCE;
	call->has_identity |= option->val == OPTION_IDENTITY;
	call->has_limits |= option->val == OPTION_LIMIT;
	if (option->val == OPTION_DURATION)
		return parse_duration(optarg, call);
	if (option->val == OPTION_PROFILE)
		call->profile = optarg;
	if ((option->val & (OPTION_IDENTITY | OPTION_LIMIT)) &&
	    vgpu_settings_set(call->settings, option->name, optarg))
		return misused(NULL, "%s", vgpu_settings_error(call->settings));
	return PARSED;
}

static int parse_operand(const struct command *command, const char *operand,
			 struct invocation *call)
{
	if (command->run == run_command && (call->operand || call->profile))
		return misused(command, "put '--' before the program '%s'",
			       operand);
	if (!command->operand || call->operand)
		return misused(command, "unexpected argument '%s'", operand);
	call->operand = operand;
	return PARSED;
}

static int check_run(const struct command *command,
		     const struct invocation *call)
{
	if (!call->operand == !call->profile)
		return misused(command,
			       "give either the name of a vGPU or --profile");
	if (call->operand && (call->has_limits || call->has_identity))
		return misused(
			command,
			"options and limits go with --profile ('vgpuctl set' changes a vGPU)");
	if (!call->command[0])
		return misused(command, "give a program to run, after '--'");
	return PARSED;
}

static int parse(const struct command *command, int argc, char **argv,
		 struct invocation *call)
{
	int status = PARSED, code, which = 0;

	/* '-' keeps operands in order, and ':' leaves the messages to us. */
	while (status == PARSED &&
	       (code = getopt_long(argc, argv, "-:h", options, &which)) != -1) {
		if (code == 'h' || code == OPTION_HELP)
			status = help(command);
		else if (code == OPTION_VERSION)
			status = version();
		else if (code == 1)
			status = parse_operand(command, optarg, call);
		else if (code == ':')
			status = misused(command, "%s needs a value",
					 argv[optind - 1]);
		else if (code == '?' && optopt > 0 && optopt < OPTION_HELP)
			status = misused(command, "unknown option '-%c'",
					 optopt);
		else if (code == '?')
			status = misused(command, "unknown option '%s'",
					 argv[optind - 1]);
		else
			status = parse_option(command, &options[which], call);
	}
	call->command = argv + optind;
	if (status == PARSED && command->run == run_command)
		return check_run(command, call);
	while (status == PARSED && optind < argc)
		status = parse_operand(command, argv[optind++], call);
	if (status != PARSED)
		return status;
	if (command->operand && !call->operand)
		return misused(command, "'%s' needs a %s", command->name,
			       command->operand);
	if (command->run == manage_set && !call->has_limits)
		return misused(
			command,
			"give a limit to change (see 'vgpuctl set --help')");
	return PARSED;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	return NULL;
}

static int dispatch(int argc, char **argv, struct invocation *call)
{
	const struct command *command;
	int status;

	if (argc > 1 && !strcmp(argv[0], "--json")) {
		char *name = argv[1];

		argv[1] = argv[0];
		argv[0] = name;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") ||
	    !strcmp(argv[0], "help"))
		return help(find_command(argv[1]));
	if (!strcmp(argv[0], "--version"))
		return version();
	command = find_command(argv[0]);
	if (!command)
		return misused(NULL,
			       "unknown command '%s' (see 'vgpuctl --help')",
			       argv[0]);
	status = parse(command, argc, argv, call);
	if (status != PARSED)
		return status;
	if (call->profile)
		status = private_connect(call->manager);
	else if (vgpu_manager_connect(call->manager, NULL))
		status = complain_of(call->manager);
	else
		status = EXIT_SUCCESS;
	return status ?: command->run(call);
}

int main(int argc, char **argv)
{
	struct invocation call = {};
	int status;

	if (argc < 2) {
		help_all(stderr);
		return EXIT_USAGE;
	}
	call.manager = vgpu_manager_new();
	call.settings = vgpu_settings_new();
	if (call.manager && call.settings)
		status = dispatch(argc - 1, argv + 1, &call);
	else
		status = complain("out of memory");
	vgpu_settings_free(call.settings);
	vgpu_manager_free(call.manager);
	if ((fflush(stdout) || ferror(stdout)) && !status)
		status = complain("cannot write the output: %m");
	return status;
}
