/* SPDX-License-Identifier: MIT */
/* The set of devices as it changes: at the start, and with the hardware. */
#ifndef VGPUD_FLEET_H
#define VGPUD_FLEET_H

#include "daemon/vgpud/command.h"

/* Finds, names and configures the devices, before the mediator starts. */
int fleet_start(struct error *error);
/* Configures every device, and reports what of @config fits none. */
int fleet_configure(const struct config *config, struct error *error);

int fleet_withdraw(struct request *request);
int fleet_rescan(struct request *request);

#endif
