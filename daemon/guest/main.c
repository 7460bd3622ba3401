// SPDX-License-Identifier: MIT
/*
 * vgpu-guest-setup gives a guest the host's own version of NVIDIA's libraries, and
 * then the nodes that those open. It asks each vGPU until one offers them.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/guest/cdi.h"
#include "daemon/guest/front.h"
#include "daemon/guest/publish.h"
#include "libvgpu/base/field.h"
#include "libvgpu/base/file.h"
#include "libvgpu/transport/discover.h"

#define MAIN_LOCK "/run/vgpu-guest.lock"

/* Of several vGPUs' outcomes, the greatest counts. */
enum outcome {
	OUTCOME_NO_VGPU,
	OUTCOME_NOT_NVIDIA,
	OUTCOME_REFUSED,
	OUTCOME_FAILED,
	OUTCOME_NO_NODES,
	OUTCOME_NO_SPEC,
	OUTCOME_OFFERED,
};

struct run {
	struct store store;
	struct source source; /* the last that was asked */
	bool only_checks;
	enum outcome outcome;
	struct error why;
};

static _Noreturn void main_usage(FILE *to, int status)
{
	fputs("usage: vgpu-guest-setup [--check | --remove] [--root DIR] [--shared]\n"
	      "\n"
	      "In a guest, copies NVIDIA's libraries from the host, makes NVIDIA's device\n"
	      "nodes, and lists both for containers as the CDI device vgpu.io/gpu=all. If the\n"
	      "host does not offer them, it removes an earlier copy.\n"
	      "vgpu-guest.service runs it when a vGPU appears.\n"
	      "\n"
	      "  --check     change nothing, and print the state for 'vgpuctl doctor'\n"
	      "  --remove    remove the copy, and all that points to it\n"
	      "  --root DIR  work on the system in DIR, and make no nodes\n"
	      "  --shared    the host's files are visible here: link to them, and leave\n"
	      "              the loader's cache alone\n",
	      to);
	exit(status);
}

static int main_offer_nodes(struct source *source, struct error *error)
{
	int err = vgpu_endpoint_call(&source->conn.end, VGPU_IOC_OFFER_NVIDIA,
				     &source->card);

	if (!err)
		return 0;
	return error_set(
		error, err, "cannot make NVIDIA's nodes for %s: %s",
		source->info.name,
		err == -ENOTTY ?
			"an older vgpu_guest.ko is still loaded (reboot the guest)" :
		err == -EBUSY ? "another vGPU or NVIDIA's own driver has them" :
				strerror(-err));
}

static enum outcome main_install(struct run *run, struct error *error)
{
	if (store_fill(&run->store, &run->source, error) ||
	    front_update(&run->store, error) || publish_all(&run->store, error))
		return OUTCOME_FAILED;
	if (!*run->store.root && main_offer_nodes(&run->source, error))
		return OUTCOME_NO_NODES;
	return cdi_write(&run->store, &run->source, error) ? OUTCOME_NO_SPEC :
							     OUTCOME_OFFERED;
}

static int main_try(const char *path, void *data)
{
	struct run *run = data;
	struct error error = {};
	enum outcome outcome;
	int status;

	if (run->outcome >= OUTCOME_NO_SPEC)
		return 0;
	status = source_open(&run->source, path, &error);
	if (status == SOURCE_NOT_NVIDIA)
		outcome = OUTCOME_NOT_NVIDIA;
	else if (status)
		outcome = status < 0 ? OUTCOME_FAILED : OUTCOME_REFUSED;
	else
		outcome = run->only_checks ? OUTCOME_OFFERED :
					     main_install(run, &error);
	source_close(&run->source);
	if (outcome > run->outcome) {
		run->outcome = outcome;
		run->why = error;
	}
	return 0;
}

/* Its driver may not be loaded yet, and its libraries must not be hidden. */
static bool main_has_real_card(const char *root)
{
	char pattern[PATH_MAX], vendor[16];
	bool has_card = false;
	glob_t found = {};

	file_path(pattern, "%s/sys/bus/pci/devices/*/vendor", root);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		file_read_line(found.gl_pathv[i], vendor, sizeof(vendor));
		has_card |= !strcmp(vendor, "0x10de");
	}
	globfree(&found);
	return has_card;
}

static void main_ask(struct run *run)
{
	if (main_has_real_card(run->store.root)) {
		run->outcome = OUTCOME_REFUSED;
		error_format(&run->why,
			     "this machine has an NVIDIA card of its own");
	} else {
		vgpu_discover(main_try, run);
	}
}

static int main_check(struct run *run)
{
	struct json_object *state = json_object_new_object();
	char version[sizeof(run->source.card.version)];

	run->only_checks = true;
	main_ask(run);
	store_version(&run->store, version, sizeof(version));
	field_add_string(state, "version", *version ? version : NULL);
	if (run->outcome == OUTCOME_OFFERED) {
		field_add_string(state, "host_version",
				 run->source.card.version);
		field_add_bool(state, "matches",
			       store_matches(&run->store, &run->source));
	} else if (run->outcome == OUTCOME_FAILED) {
		field_add_string(state, "failure", run->why.text);
	} else if (run->outcome == OUTCOME_REFUSED ||
		   (run->outcome == OUTCOME_NOT_NVIDIA && *version)) {
		field_add_string(state, "refusal", run->why.text);
	}
	puts(field_print(state));
	json_object_put(state);
	return EXIT_SUCCESS;
}

static int main_withdraw(const struct store *store, struct error *error)
{
	return cdi_remove(store, error) ?: publish_withdraw(store, error);
}

/* The store goes last, so that a run which is cut short is done again. */
static int main_remove(const struct store *store)
{
	struct error error;

	if (store_exists(store) &&
	    (main_withdraw(store, &error) || store_remove(store, &error)))
		errx(EXIT_FAILURE, "%s", error.text);
	return EXIT_SUCCESS;
}

static int main_set_up(struct run *run)
{
	struct error error;

	main_ask(run);
	switch (run->outcome) {
	case OUTCOME_NO_VGPU:
		puts("There is no vGPU, so nothing has changed.");
		return EXIT_SUCCESS;
	case OUTCOME_NOT_NVIDIA:
	case OUTCOME_REFUSED:
		printf("This guest gets none of NVIDIA's libraries, since %s.\n",
		       run->why.text);
		return main_remove(&run->store);
	case OUTCOME_OFFERED:
		printf("This guest has NVIDIA's driver %s, through the vGPU %s.\n",
		       run->source.card.version, run->source.info.name);
		return EXIT_SUCCESS;
	case OUTCOME_NO_NODES:
		/* Without nodes they would only hide forwarded CUDA. */
		if (access("/dev/nvidiactl", F_OK) &&
		    main_withdraw(&run->store, &error))
			warnx("%s", error.text);
		break;
	case OUTCOME_NO_SPEC:
	case OUTCOME_FAILED:
		break;
	}
	errx(EXIT_FAILURE, "%s", run->why.text);
}

/* The lock lasts until the process ends. */
static void main_lock(const char *root, char path[PATH_MAX])
{
	int fd;

	file_path(path, "%s/run", root);
	file_make_dir(path, 0755);
	file_path(path, "%s" MAIN_LOCK, root);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX))
		err(EXIT_FAILURE, "cannot lock %s (this needs root)", path);
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "check", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "remove", no_argument, NULL, 'x' },
		{ "root", required_argument, NULL, 'r' },
		{ "shared", no_argument, NULL, 's' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	static struct run run = { .store.root = "" };
	char lock[PATH_MAX];
	int option, action = 0;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		if (option == 'r')
			run.store.root = optarg;
		else if (option == 's')
			run.store.is_shared = true;
		else if (option == '?' || action)
			main_usage(stderr, 2);
		else
			action = option;
	}
	if (optind < argc)
		main_usage(stderr, 2);
	if (action == 'h')
		main_usage(stdout, 0);
	if (action == 'V')
		return puts("vgpu-guest-setup " VGPU_VERSION) < 0;
	if (action == 'c')
		return main_check(&run);
	umask(022);
	main_lock(run.store.root, lock);
	if (action != 'x')
		return main_set_up(&run);
	return main_remove(&run.store) || file_remove(lock);
}
