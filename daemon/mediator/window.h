/* SPDX-License-Identifier: MIT */
/* We never touch a window's pages: the client faults them in, and its cgroup pays. */
#ifndef MEDIATOR_WINDOW_H
#define MEDIATOR_WINDOW_H

#include "daemon/mediator/channel.h"

int window_alloc_rings(struct channel *channel, uint64_t offset);
/* WINDOW_ALLOC or WINDOW_SHARE */
int window_alloc(struct channel *channel, struct call *call);
int window_free(struct channel *channel, uint32_t id);
/* As its client goes. The channel keeps them for its worker. */
void window_leave_all(struct channel *channel);
/* After that. The rings too. */
void window_free_all(struct channel *channel);
/* The last close of a file frees its pages, which other tenants must not wait for. */
void window_close_aside(int fd);

#endif
