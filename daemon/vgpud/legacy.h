/* SPDX-License-Identifier: MIT */
/*
 * What is kept by a vGPU's UUID. A vGPU may end unseen, as by a reboot, so the
 * next one that is given its UUID must first be rid of all this.
 */
#ifndef VGPUD_LEGACY_H
#define VGPUD_LEGACY_H

#include <uuid.h>

#include "libvgpu/control/error.h"

/* Its notes and marks, which nobody can miss. */
void legacy_forget(const uuid_t uuid);
/* Its credentials and its cache, which would be another tenant's way in. */
int legacy_destroy(const uuid_t uuid, struct error *error);

#endif
