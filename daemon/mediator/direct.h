/* SPDX-License-Identifier: MIT */
/*
 * A direct channel. The client's own socket goes to the scheduler, and is from
 * then on served as a worker's is. It has no client's end, rings or windows.
 */
#ifndef MEDIATOR_DIRECT_H
#define MEDIATOR_DIRECT_H

#include "daemon/mediator/channel.h"

/* -EACCES for a direct channel that its vGPU may not have on @device. */
int direct_check_trust(struct channel *channel, const struct device *device);
int direct_start(struct channel *channel, int fd);
void direct_answer_activity(struct channel *channel);
/* We can signal the process that opened it, which is still the same user's. */
bool direct_has_opener(const struct channel *channel);
void direct_kill(const struct channel *channel);

#endif
