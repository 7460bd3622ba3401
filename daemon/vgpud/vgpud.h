/* SPDX-License-Identifier: MIT */
/* What all of the daemon shares. Only the main thread may use it. */
#ifndef VGPUD_H
#define VGPUD_H

#include <event2/event.h>

#include "daemon/vgpud/config.h"
#include "libvgpu/control/file.h"
#include "libvgpu/util/list.h"

struct vgpud {
	struct event_base *base;
	struct config config;
	const struct mediator_ops *mediator;
	struct list devices;
	char runtime_dir[PATH_MAX];
	char state_dir[PATH_MAX];
	char metrics[HOSTPORT_SIZE]; /* where they are served, or empty */
	char listen[HOSTPORT_SIZE]; /* likewise, for remote clients */
	const char *config_option, *metrics_option,
		*listen_option; /* as given, or NULL */
	bool is_private; /* started by `vgpuctl run`, and leaves when idle */
};

extern struct vgpud vgpud;

/* Between these two, lines that cannot be written wait, up to a bound. */
bool log_start(void);
void log_stop(void);
/* One line on stderr, safe for a terminal. */
void log_line(const char *format, ...) VGPU_PRINTF(1, 2);

static inline struct timeval timeval_ms(unsigned int ms)
{
	return (struct timeval){ .tv_sec = ms / 1000,
				 .tv_usec = ms % 1000 * 1000L };
}

#endif
