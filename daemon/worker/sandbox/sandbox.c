// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/shared/bounds.h"
#include "daemon/worker/runtime/log.h"
#include "daemon/worker/sandbox/init.h"
#include "daemon/worker/sandbox/rights.h"
#include "daemon/worker/sandbox/sandbox.h"
#include "libvgpu/rewrite/kinds.h"

#define SANDBOX_CACHE "/cache"
#define SANDBOX_CHANNEL 3

/* Where drivers keep their libraries, compilers and data. */
static const char *const readable[] = {
	"/usr/lib*",
	"/lib*",
	"/usr/local/lib*",
	"/usr/bin/{ld,ld.*,*-ld,*-ld.*}",
	"/usr/{share,include}/{clang,clc,drirc.d,libdrm,nvidia,pocl}",
	"/etc/{OpenCL,alternatives,ld.so.cache}",
	"/opt/amdgpu", /* ROCm's libdrm */
};

#define SANDBOX_CPU_SYSFS "/sys/devices/system/{cpu,node}"
#define SANDBOX_GPU_SYSFS \
	"/sys/{bus/pci,class/drm,class/kfd,dev/char,devices,module}"
#define SANDBOX_GPU_NODES "/dev/{nvidia*,kfd,dri/renderD*,dxg}"

/* The operator's settings for drivers, by how their names start. */
static const char *const settings[] = {
	"LD_LIBRARY_PATH=",
	"AMD_",
	"ASAN_",
	"CUDA_",
	"GALLIUM_",
	"GPU_",
	"HSA_",
	"LP_",
	"MESA_",
	"NEO",
	"OCL_ICD_",
	"POCL_",
	"ROCR_",
	"RUSTICL_",
	"TSAN_",
	"UBSAN_",
	"ZE_",
};

struct words {
	const char **items;
	size_t count;
};

#define words_add(words, ...) \
	words_append(words, (const char *[]){ __VA_ARGS__, NULL })

static void words_append(struct words *words, const char *const *more)
{
	for (; *more; more++) {
		words->items = must_have(reallocarray(
			words->items, words->count + 2, sizeof(*more)));
		words->items[words->count++] = must_have(strdup(*more));
		words->items[words->count] = NULL;
	}
}

static void words_add_number(struct words *words, const char *option,
			     unsigned long long number)
{
	char text[24];

	snprintf(text, sizeof(text), "%llu", number);
	words_add(words, option, text);
}

/* bwrap would close the folders that it makes on the way to all but root. */
static void sandbox_mount(struct words *argv, const char *how, const char *path)
{
	char *folder = must_have(strndup(path, strrchr(path, '/') - path));

	if (*folder)
		words_add(argv, "--dir", folder);
	words_add(argv, how, path, path);
	free(folder);
}

static void sandbox_bind(struct words *argv, const char *how,
			 const char *pattern)
{
	glob_t found;

	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		char target[PATH_MAX] = "";

		/* Drivers reach their data by "..", also from a merged /lib. */
		if (!strchr(path + 1, '/') &&
		    readlink(path, target, sizeof(target) - 1) > 0)
			words_add(argv, "--symlink", target, path);
		else
			sandbox_mount(argv, how, path);
	}
	globfree(&found);
}

static void sandbox_show(struct words *argv, const char *path)
{
	if (path[0] == '/' && path[1] && strncmp(path, "/usr/lib", 8) != 0 &&
	    strncmp(path, "/lib", 4) != 0 &&
	    strncmp(path, "/usr/local/lib", 14) != 0)
		sandbox_mount(argv, "--ro-bind-try", path);
}

static void sandbox_show_list(struct words *argv, const char *variable)
{
	char *list = must_have(strdup(getenv(variable) ?: ""));

	for (char *rest = list; rest;)
		sandbox_show(argv, strsep(&rest, ":"));
	free(list);
}

/* By our rpath, the loader may call a library /usr/bin/../lib/NAME. */
static int sandbox_show_loaded(struct dl_phdr_info *info, size_t size,
			       void *argv)
{
	const char *name = strrchr(info->dlpi_name, '/');
	char folder[PATH_MAX], path[2 * PATH_MAX];

	if (!name ||
	    !realpath(strndupa(info->dlpi_name, name - info->dlpi_name),
		      folder))
		return 0;
	snprintf(path, sizeof(path), "%s%s", folder, name);
	sandbox_show(argv, path);
	return 0;
}

/* A driver in a tree of its own under /opt gets the tree; others a folder. */
static void sandbox_show_driver(struct words *argv, const char *device)
{
	char *path = must_have(strdup(device));
	char *end = strncmp(path, "/opt/", 5) ? strrchr(path, '/') :
						strchr(path + 5, '/');

	if (end) {
		*end = '\0';
		sandbox_show(argv, path);
	}
	free(path);
}

static void sandbox_scratch(struct words *argv, const char *path)
{
	words_add_number(argv, "--size", BOUNDS_SCRATCH_BYTES);
	words_add(argv, "--perms", "1777", "--tmpfs", path);
}

static void sandbox_hardware(struct words *argv, const struct sandbox *sandbox)
{
	if (!sandbox->is_cpu) {
		sandbox_bind(argv, "--ro-bind-try", SANDBOX_GPU_SYSFS);
		sandbox_bind(argv, "--dev-bind-try", SANDBOX_GPU_NODES);
		return;
	}
	sandbox_bind(argv, "--ro-bind-try", SANDBOX_CPU_SYSFS);
	/* It reads the same, and cannot be mapped: see filter_hidden_use(). */
	words_add(argv, "--dev-bind", "/dev/full", "/dev/zero");
}

static void sandbox_files(struct words *argv, const struct sandbox *sandbox,
			  const char *self, const char *cache)
{
	static const char *const scratch[] = { BOUNDS_SCRATCH_DIRS };

	words_add(argv, "--proc", "/proc", "--dev", "/dev");
	for (size_t i = 0; i < ARRAY_SIZE(scratch); i++)
		sandbox_scratch(argv, scratch[i]);
	for (size_t i = 0; i < ARRAY_SIZE(readable); i++)
		sandbox_bind(argv, "--ro-bind-try", readable[i]);
	sandbox_hardware(argv, sandbox);
	sandbox_show(argv, self);
	dl_iterate_phdr(sandbox_show_loaded, argv);
	sandbox_show_driver(argv, sandbox->device);
	sandbox_show_driver(argv, sandbox->cuda ?: "");
	sandbox_show_list(argv, "LD_LIBRARY_PATH");
	sandbox_show_list(argv, "VGPU_DRIVER_PATHS");
	if (cache)
		words_add(argv, "--bind", cache, SANDBOX_CACHE);
	else
		sandbox_scratch(argv, SANDBOX_CACHE);
	words_add(argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir",
		  "/tmp");
}

/* A user namespace would leave root the owner of the host's files. */
static void sandbox_namespaces(struct words *argv,
			       const struct sandbox *sandbox)
{
	words_add(argv, "--unshare-pid", "--unshare-net", "--unshare-ipc",
		  "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1",
		  "--die-with-parent", "--new-session", "--hostname", "vgpu",
		  "--cap-drop", "ALL");
	if (sandbox->user)
		words_add(argv, "--cap-add", "CAP_SETUID", "--cap-add",
			  "CAP_SETGID", "--cap-add", "CAP_KILL");
	else
		words_add(argv, "--unshare-user-try");
}

static void sandbox_environment(struct words *envp)
{
	words_add(envp, "PATH=/usr/bin", "HOME=" SANDBOX_CACHE,
		  "XDG_CACHE_HOME=" SANDBOX_CACHE);
	for (char **entry = environ; *entry; entry++) {
		/* It would name a folder that the sandbox does not have. */
		if (strstr(*entry, "_CACHE_DIR=") ||
		    strstr(*entry, "_CACHE_PATH="))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
			if (!strncmp(*entry, settings[i], strlen(settings[i])))
				words_add(envp, *entry);
	}
}

/* Leaves the log as standard output and error, and the channel after them. */
static void sandbox_descriptors(int channel, int log_fd)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	dup2(log_fd, STDOUT_FILENO);
	dup2(log_fd, STDERR_FILENO);
	dup2(null, STDIN_FILENO);
	if (channel >= 0)
		dup2(channel, SANDBOX_CHANNEL);
	closefrom(SANDBOX_CHANNEL + (channel >= 0));
}

void sandbox_exec(const struct sandbox *sandbox, const char *cache, int log_fd)
{
	struct rewrite_text rewrites = rewrite_format(sandbox->rewrites);
	char *self = realpath("/proc/self/exe", NULL);
	struct words argv = { 0 }, envp = { 0 };

	sandbox_descriptors(sandbox->channel, log_fd);
	if (!self)
		log_fatal("cannot find this program: %s", strerror(errno));
	words_add(&argv, "bwrap");
	sandbox_namespaces(&argv, sandbox);
	sandbox_files(&argv, sandbox, self, cache);
	words_add(&argv, "--", self, "--inside", "--device", sandbox->device,
		  sandbox->channel >= 0 ? "--channel=3" : "--prove",
		  sandbox->is_cpu ? "--cpu" : NULL);
	if (sandbox->cuda)
		words_add(&argv, "--cuda", sandbox->cuda, "--card",
			  sandbox->card);
	if (sandbox->serves_isolated)
		words_add(&argv, "--isolated");
	if (sandbox->obstacle)
		words_add(&argv, "--obstacle", sandbox->obstacle);
	words_add_number(&argv, "--user", sandbox->user);
	words_add_number(&argv, "--build-ms", sandbox->build_ms);
	words_add(&argv, "--rewrite", rewrites.text);
	sandbox_environment(&envp);
	execvpe(argv.items[0], (char **)argv.items, (char **)envp.items);
	log_fatal("cannot run bwrap (is bubblewrap installed?): %s",
		  strerror(errno));
}

void sandbox_enter(const struct sandbox *sandbox)
{
	init_start(sandbox->channel);
	rights_drop(sandbox->user, sandbox->is_cpu ? NULL : SANDBOX_GPU_NODES);
}

void sandbox_use_cache(const char *dir)
{
	if (!dir)
		return;
	if (mkdir(dir, 0700) && errno != EEXIST)
		log_fatal("cannot make %s: %s", dir, strerror(errno));
	setenv("HOME", dir, 1);
	setenv("XDG_CACHE_HOME", dir, 1);
}
