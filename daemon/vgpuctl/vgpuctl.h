/* SPDX-License-Identifier: MIT */
#ifndef VGPUCTL_H
#define VGPUCTL_H

#include "libvgpu/include/vgpu.h"
#include "libvgpu/util/util.h"

#define EXIT_USAGE 2

/* A parsed command line */
struct invocation {
	struct vgpu_manager *manager; /* connected */
	struct vgpu_settings *settings;
	const char *operand; /* NAME, PROFILE or FILE */
	const char *profile; /* --profile */
	char **command; /* after "--" */
	uint64_t duration_ns; /* 0 for none */
	bool has_identity, has_limits;
	bool json, force;
};

/* Prints one line to stderr, and returns EXIT_FAILURE. */
int complain(const char *format, ...) VGPU_PRINTF(1, 2);
int complain_of(const struct vgpu_manager *manager);

/* Commands return an exit status. */
int query_devices(const struct invocation *call);
int query_profiles(const struct invocation *call);
int query_list(const struct invocation *call);
int query_show(const struct invocation *call);
int query_xml(const struct invocation *call);
int manage_create(const struct invocation *call);
int manage_set(const struct invocation *call);
int manage_destroy(const struct invocation *call);
int run_command(const struct invocation *call);
int trace_command(const struct invocation *call);

void manage_warn_unsandboxed(const struct vgpu_record *vgpu);

/* Connects, starting the user's private daemon if no daemon runs. */
int private_connect(struct vgpu_manager *manager);

#endif
