/* SPDX-License-Identifier: MIT */
/* VGPU_IOC_GET_ACTIVITY. It reads /proc, so it is the main thread's. */
#ifndef MEDIATOR_ACTIVITY_H
#define MEDIATOR_ACTIVITY_H

#include "daemon/mediator/channel.h"

int activity_answer(struct call *call, struct instance *instance, pid_t caller);
/* With @channel, which may be NULL, as its one process. That has no number. */
void activity_of_channel(struct vgpu_activity *activity,
			 struct instance *instance,
			 const struct channel *channel);

#endif
