// SPDX-License-Identifier: MIT
/* Uses more timers at once than the first version of timer_create() can make. */
#include <err.h>
#include <signal.h>
#include <time.h>

int main(void)
{
	struct sigevent silent = { .sigev_notify = SIGEV_NONE };
	const struct itimerspec hour = { .it_value.tv_sec = 3600 };

	for (int i = 0; i < 300; i++) {
		/* That version would fill only half of it. */
		timer_t timer = (timer_t)-1;

		if (timer_create(CLOCK_MONOTONIC, &silent, &timer) ||
		    timer_settime(timer, 0, &hour, NULL))
			err(1, "timer %d", i);
	}
	return 0;
}
