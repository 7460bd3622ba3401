/* SPDX-License-Identifier: MIT */
/* What a worker sees of the host, under bubblewrap. */
#ifndef WORKER_SANDBOX_H
#define WORKER_SANDBOX_H

#include <stdbool.h>
#include <sys/types.h>

struct sandbox {
	const char *device;
	const char *cuda,
		*card; /* NVIDIA's library and the card's UUID, or NULL */
	const char *cache_dir; /* NULL for a cache that ends with the worker */
	int channel; /* -1 to run --prove */
	bool is_cpu; /* so the tenant's kernels are native code */
	bool serves_isolated;
	const char *obstacle; /* why this vGPU cannot, if its card does */
	unsigned int build_ms;
	unsigned int rewrites;
	uid_t user; /* 0 to keep ours, in a user namespace */
};

/* Runs this program again with --inside, and shows it @cache, if not NULL. */
_Noreturn void sandbox_exec(const struct sandbox *sandbox, const char *cache,
			    int log_fd);
/* For that program: returns in the process that may load the driver. */
void sandbox_enter(const struct sandbox *sandbox);
/* For a process outside a sandbox: has drivers keep their caches in @dir. */
void sandbox_use_cache(const char *dir);

#endif
