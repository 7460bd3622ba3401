// SPDX-License-Identifier: MIT
/*
 * vgpu-worker runs one channel's commands through the vendor's driver.
 *
 * The process that vgpud starts is only a launcher. It runs this program again
 * under bubblewrap and waits, so the sandbox ends with the launcher and not
 * with vgpud. --probe describes the devices, and proves each one's sandbox by
 * running --prove in it.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/shared/bounds.h"
#include "daemon/worker/cuda/backend.h"
#include "daemon/worker/isolated/backend.h"
#include "daemon/worker/nvidia/steering.h"
#include "daemon/worker/opencl/backend.h"
#include "daemon/worker/probe/probe.h"
#include "daemon/worker/rewrite/rewriting.h"
#include "daemon/worker/runtime/log.h"
#include "daemon/worker/sandbox/filter.h"
#include "daemon/worker/sandbox/launcher.h"
#include "daemon/worker/supply/backend.h"
#include "daemon/worker/supply/catalogue.h"

enum confinement {
	LAUNCH_SANDBOX,
	INSIDE_SANDBOX,
	NO_SANDBOX
};

struct options {
	struct sandbox sandbox;
	enum confinement confinement;
	const char *name;
	bool probe;
};

static _Noreturn void main_usage(FILE *to, int status)
{
	fputs("usage: vgpu-worker --probe [--cache-dir DIR]\n"
	      "       vgpu-worker --device ID --channel FD [--cache-dir DIR] [--no-sandbox]\n"
	      "                   [--cpu] [--name VGPU] [--build-ms N] [--cuda LIBRARY --card UUID]\n"
	      "                   [--isolated] [--obstacle TEXT] [--rewrite LIST]\n"
	      "       vgpu-worker --device ID --prove [--cache-dir DIR] [--no-sandbox] [--cpu]\n"
	      "\n"
	      "vgpud starts this program. --probe prints the devices as JSON, and --prove\n"
	      "runs one kernel on a device.\n",
	      to);
	exit(status);
}

static int main_parse_number(const char *text, long least)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number < least || number > INT_MAX)
		main_usage(stderr, 2);
	return (int)number;
}

static void main_parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "build-ms", required_argument, NULL, 'b' },
		{ "cache-dir", required_argument, NULL, 'c' },
		{ "card", required_argument, NULL, 'U' },
		{ "channel", required_argument, NULL, 'f' },
		{ "cpu", no_argument, NULL, 'C' },
		{ "cuda", required_argument, NULL, 'L' },
		{ "device", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "inside", no_argument, NULL, 'i' },
		{ "isolated", no_argument, NULL, 'I' },
		{ "name", required_argument, NULL, 'N' },
		{ "no-sandbox", no_argument, NULL, 'n' },
		{ "obstacle", required_argument, NULL, 'O' },
		{ "probe", no_argument, NULL, 'p' },
		{ "prove", no_argument, NULL, 't' },
		{ "rewrite", required_argument, NULL, 'r' },
		{ "user", required_argument, NULL, 'u' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct sandbox *sandbox = &options->sandbox;
	bool prove = false;
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		switch (option) {
		case 'c':
			sandbox->cache_dir = optarg;
			break;
		case 'f':
			sandbox->channel =
				main_parse_number(optarg, STDERR_FILENO + 1);
			break;
		case 'b':
			sandbox->build_ms = main_parse_number(optarg, 1);
			break;
		case 'r':
			if (!rewrite_parse(optarg, &sandbox->rewrites))
				main_usage(stderr, 2);
			break;
		case 'C':
			sandbox->is_cpu = true;
			break;
		case 'I':
			sandbox->serves_isolated = true;
			break;
		case 'O':
			sandbox->obstacle = optarg;
			break;
		case 'N':
			options->name = optarg;
			break;
		case 'u':
			sandbox->user = main_parse_number(optarg, 0);
			break;
		case 'd':
			sandbox->device = optarg;
			break;
		case 'L':
			sandbox->cuda = optarg;
			break;
		case 'U':
			sandbox->card = optarg;
			break;
		case 'i':
			options->confinement = INSIDE_SANDBOX;
			break;
		case 'n':
			options->confinement = NO_SANDBOX;
			break;
		case 'p':
			options->probe = true;
			break;
		case 't':
			prove = true;
			break;
		case 'V':
			puts("vgpu-worker " VGPU_VERSION);
			exit(0);
		case 'h':
			main_usage(stdout, 0);
		default:
			main_usage(stderr, 2);
		}
	}
	if (optind < argc ||
	    options->probe + prove + (sandbox->channel >= 0) != 1 ||
	    options->probe == !!sandbox->device ||
	    !sandbox->cuda != !sandbox->card)
		main_usage(stderr, 2);
}

static _Noreturn void main_work(const struct sandbox *sandbox)
{
	const struct backend backends[] = {
		{
			.hello = VGPU_CU_HELLO,
			.library = sandbox->cuda,
			.device = sandbox->card,
			.open = cuda_open,
			.serve = cuda_serve,
		},
		{
			.hello = VGPU_NV_HELLO,
			.library = sandbox->cuda,
			.device = sandbox->card,
			.open = isolated_open,
			.serve = isolated_serve,
		},
		{
			.hello = VGPU_SUPPLY_HELLO,
			.library = sandbox->cuda,
			.device = sandbox->card,
			.open = supply_open,
			.serve = supply_serve,
		},
		{
			.hello = VGPU_CL_HELLO,
			.library = vendor_library_of(sandbox->device),
			.device = sandbox->device,
			.is_cpu = sandbox->is_cpu,
			.open = vendor_open,
			.serve = opencl_serve,
		},
	};
	const struct backend *backend;

	rewriting_start(sandbox->rewrites & REWRITE_ALL);
	isolated_obstacle = sandbox->obstacle;
	if (!isolated_obstacle && !sandbox->serves_isolated)
		isolated_obstacle = "its card has 'isolated = no' in vgpu.conf";
	supply_obstacle = isolated_obstacle;
	filter_before_driver();
	backend = loop_choose_backend(sandbox->channel, backends,
				      ARRAY_SIZE(backends));
	if (sandbox->serves_isolated && backend->open != isolated_open)
		isolated_heed();
	backend->open(backend->library, backend->device,
		      sandbox->cuda ? steering_watch : NULL);
	filter_after_driver(backend->is_cpu);
	if (sandbox->channel < 0)
		_exit(probe_prove());
	loop_observe(&steering_observer);
	backend->serve(sandbox->channel, sandbox->build_ms);
	_exit(1);
}

int main(int argc, char **argv)
{
	struct options options = { .sandbox.channel = -1,
				   .sandbox.build_ms = BOUNDS_BUILD_MS };
	const struct sandbox *sandbox = &options.sandbox;

	main_parse(argc, argv, &options);
	if (options.probe)
		return probe_devices(sandbox->cache_dir);
	if (sandbox->serves_isolated && options.confinement != INSIDE_SANDBOX)
		catalogue_prepare();
	if (options.confinement == LAUNCH_SANDBOX)
		return launcher_run(sandbox, options.name, STDERR_FILENO);

	if (options.confinement == NO_SANDBOX)
		sandbox_use_cache(sandbox->cache_dir);
	else
		sandbox_enter(sandbox);
	main_work(sandbox);
}
