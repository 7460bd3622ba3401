/* SPDX-License-Identifier: MIT */
/*
 * A device's counters. A sum over its vGPUs would fall when one is destroyed,
 * and would miss a job that came and went between two scrapes.
 */
#ifndef VGPUD_TALLY_H
#define VGPUD_TALLY_H

#include "daemon/vgpud/mediator.h"

enum tally_counter {
	TALLY_BUSY,
	TALLY_WAIT,
	TALLY_THROTTLED,
	TALLY_COPIED,
	TALLY_FAULTS,
	TALLY_COUNTERS
};

/* vGPUs that outlived the last daemon bring use that it has counted. */
void tally_start(const struct roster *roster);
/* Counts what is new in @roster, which has every vGPU. */
void tally_update(const struct roster *roster);
/* Counts the rest of a vGPU's use. Once, as it leaves the roster. */
void tally_retire(const struct vgpu *vgpu);
/* In seconds, bytes or faults. */
double tally_read(const struct device *device, enum tally_counter counter);
void tally_stop(void);

#endif
