// SPDX-License-Identifier: MIT
/* A library that starts before vgpu's, and makes a timer in each handler of a fork. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

static void make_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer))
		err(1, "timer_create");
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(make_timer, make_timer, make_timer);
}
