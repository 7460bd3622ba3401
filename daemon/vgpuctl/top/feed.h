/* SPDX-License-Identifier: MIT */
/* A thread that reads the meter, so that a stuck daemon holds up no key. */
#ifndef VGPUCTL_TOP_FEED_H
#define VGPUCTL_TOP_FEED_H

#include <pthread.h>

#include "daemon/vgpuctl/top/meter.h"

struct feed {
	struct meter meter;
	uint64_t interval_ns;
	int ready; /* readable when there is something to take */
	pthread_t thread;
	pthread_mutex_t lock;
	struct json_object *latest; /* under @lock */
};

/* The thread has @manager until feed_stop(). Returns 0 or a negative errno. */
int feed_start(struct feed *feed, struct vgpu_manager *manager,
	       uint64_t interval_ns);
void feed_stop(struct feed *feed);

/* The newest report, or an object with an "error"; NULL if none has come. */
struct json_object *feed_take(struct feed *feed);

#endif
