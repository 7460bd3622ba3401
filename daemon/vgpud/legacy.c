// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "daemon/vgpud/cache.h"
#include "daemon/vgpud/legacy.h"
#include "daemon/vgpud/note.h"
#include "daemon/vgpud/remote/export.h"
#include "daemon/vgpud/section.h"
#include "daemon/vgpud/temporary.h"

void legacy_forget(const uuid_t uuid)
{
	note_forget(uuid);
	section_forget(uuid);
	temporary_forget(uuid);
}

int legacy_destroy(const uuid_t uuid, struct error *error)
{
	int err = export_revoke_vgpu(uuid, "its vGPU was destroyed");

	if (err >= 0)
		err = cache_remove(uuid);
	/* ENOSPC would be taken to mean the device. */
	return err ? error_set(
			     error, -EIO,
			     "cannot remove what an earlier vGPU with its UUID has left in %s: %s (mend that, or choose another UUID)",
			     vgpud.state_dir, strerror(-err)) :
		     0;
}
