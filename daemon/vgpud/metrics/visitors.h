/* SPDX-License-Identifier: MIT */
/* The connections to /metrics. This libevent has no limit of its own on them. */
#ifndef VGPUD_VISITORS_H
#define VGPUD_VISITORS_H

#include <event2/bufferevent.h>

/* For evhttp_set_bevcb(). Past the limit, the oldest connection makes room. */
struct bufferevent *visitors_admit(struct event_base *base, void *unused);
/* After evhttp_free(). */
void visitors_forget(void);

#endif
