/* SPDX-License-Identifier: MIT */
/* Whether a vGPU's containers get the card's nodes. */
#ifndef VGPUD_TRUST_H
#define VGPUD_TRUST_H

#include "daemon/vgpud/model/vgpu.h"

/* Why the mediator refuses a bandwidth with EBUSY. */
#define TRUST_UNMETERED \
	"it has isolated programs, whose copies are not counted (stop them first; its containers then need --trusted)"

enum trust_container {
	TRUST_DIRECT,
	TRUST_ISOLATED,
	TRUST_REFUSED, /* it is not trusted, and cannot be isolated */
};

bool trust_has_profile(const struct vgpud *vgpud, const char *profile);
/* The vGPU's own mark, whatever its profile says. */
bool trust_is_marked(struct vgpud *vgpud, const uuid_t vgpu);
int trust_mark(struct vgpud *vgpud, const uuid_t vgpu, bool trusted,
	       struct error *error);
bool trust_has_vgpu(struct vgpud *vgpud, const struct vgpu *vgpu);

/* Whether the card isolates. Unless its section says, it does if it is steered. */
bool trust_is_needed(const struct device *device);
/* Whether any card isolates its containers. */
bool trust_is_needed_anywhere(struct vgpud *vgpud);
/* What an isolated tenant of @vgpu would not get, or not be held to; or NULL. */
const char *trust_obstacle(const struct vgpu *vgpu);
/* @why may be NULL. It is set only for a refusal, and has no '/'. */
enum trust_container trust_judge(struct vgpud *vgpud, const struct vgpu *vgpu,
				 struct error *why);

#endif
