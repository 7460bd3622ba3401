/* SPDX-License-Identifier: MIT */
/* On the vGPU's host: plays the client of a channel, for a remote one. */
#ifndef RELAY_SERVER_H
#define RELAY_SERVER_H

#include "daemon/relay/pump.h"

/* Its on_frame. @pump->local must be open. */
void server_on_frame(struct pump *pump, const struct frame *frame);

#endif
