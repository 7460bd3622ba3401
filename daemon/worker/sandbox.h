/* SPDX-License-Identifier: MIT */
/* What a worker sees of the host, under bubblewrap. */
#ifndef WORKER_SANDBOX_H
#define WORKER_SANDBOX_H

struct sandbox {
	const char *device;
	const char *cache_dir; /* NULL for a cache that ends with the worker */
	int channel; /* -1 to run --prove */
};

/* Runs a worker that logs to @log_fd, and returns its exit status. */
int sandbox_run(const struct sandbox *sandbox, int log_fd);
/* For a process outside a sandbox: has drivers keep their caches in @dir. */
void sandbox_use_cache(const char *dir);

#endif
