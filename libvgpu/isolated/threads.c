// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libvgpu/base/file.h"
#include "libvgpu/isolated/maps.h"
#include "libvgpu/isolated/threads.h"

#define THREADS_STATUS_MAX MIB
#define THREADS_PATIENCE_NS NSEC_PER_SEC
#define THREADS_NAP_US 100

static bool threads_any(bool (*test)(pid_t thread, const void *data),
			const void *data)
{
	DIR *folder = opendir("/proc/self/task");
	const struct dirent *entry;
	bool has_found = false;

	if (!folder)
		return true;
	while (!has_found && (entry = readdir(folder)))
		has_found = entry->d_name[0] != '.' &&
			    test((pid_t)strtol(entry->d_name, NULL, 10), data);
	closedir(folder);
	return has_found;
}

/* A field of its status: 0 if the thread has ended, and all ones if it is not told. */
static uint64_t threads_read(pid_t thread, const char *label, int base)
{
	char path[PATH_MAX], *status;
	uint64_t value = UINT64_MAX;
	const char *field;
	size_t length;
	int err;

	err = file_path(path, "/proc/self/task/%d/status", thread) ?:
		      file_read(path, THREADS_STATUS_MAX, &status, &length);
	if (err)
		return err == -ENOENT || err == -ESRCH ? 0 : value;
	field = strstr(status, label);
	if (strstr(status, "\nState:\tZ"))
		value = 0;
	else if (field)
		value = strtoull(field + strlen(label), NULL, base);
	free(status);
	return value;
}

static bool threads_keeps_blocked(pid_t thread, const void *signal)
{
	uint64_t until = vgpu_now_ns() + THREADS_PATIENCE_NS;
	uint64_t bit = 1ULL << (*(const int *)signal - 1);

	while (threads_read(thread, "\nSigBlk:", 16) & bit) {
		if (vgpu_now_ns() > until)
			return true;
		usleep(THREADS_NAP_US);
	}
	return false;
}

bool threads_block(int signal)
{
	return threads_any(threads_keeps_blocked, &signal);
}

bool threads_are_traced(void)
{
	return threads_read(gettid(), "\nTracerPid:", 10);
}

struct search {
	struct maps maps;
	uintptr_t start, end;
};

/* libc keeps a thread's record, and so its robust list, at the top of its stack. */
static bool threads_has_stack_in(pid_t thread, const void *data)
{
	const struct search *search = data;
	uintptr_t top = getauxval(AT_RANDOM);
	const struct mapping *stack;
	size_t bytes;

	if (thread != getpid() &&
	    syscall(SYS_get_robust_list, thread, &top, &bytes))
		return errno != ESRCH;
	stack = maps_at(&search->maps, top);
	return stack && stack->start < search->end && search->start <= top;
}

bool threads_have_stack_in(const void *address, size_t bytes)
{
	struct search search = { maps_read(), (uintptr_t)address,
				 (uintptr_t)address + bytes };
	bool has_found = !search.maps.count ||
			 threads_any(threads_has_stack_in, &search);

	free(search.maps.all);
	return has_found;
}
