// SPDX-License-Identifier: MIT
/* The commands that change something. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/vgpuctl/vgpuctl.h"

void manage_warn_unsandboxed(const struct vgpu_record *vgpu)
{
	const char *why = vgpu_record_string(vgpu, "sandbox_error");

	if (why)
		complain("warning: the worker is not sandboxed: %s", why);
}

int manage_create(const struct invocation *call)
{
	struct vgpu_record *vgpu;

	if (vgpu_manager_create(call->manager, call->operand, call->settings, 0,
				&vgpu))
		return complain_of(call->manager);
	manage_warn_unsandboxed(vgpu);
	puts(call->json ? vgpu_record_json(vgpu) :
			  (vgpu_record_string(vgpu, "uuid") ?: ""));
	vgpu_record_free(vgpu);
	return EXIT_SUCCESS;
}

int manage_set(const struct invocation *call)
{
	if (vgpu_manager_set(call->manager, call->operand, call->settings))
		return complain_of(call->manager);
	return EXIT_SUCCESS;
}

int manage_destroy(const struct invocation *call)
{
	if (vgpu_manager_destroy(call->manager, call->operand,
				 call->force ? VGPU_DESTROY_FORCE : 0))
		return complain_of(call->manager);
	return EXIT_SUCCESS;
}
