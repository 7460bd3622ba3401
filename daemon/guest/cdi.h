/* SPDX-License-Identifier: MIT */
/* The CDI spec by which a guest's containers get NVIDIA's nodes and the store's files. */
#ifndef GUEST_CDI_H
#define GUEST_CDI_H

#include "daemon/guest/store.h"

/* The store must match @source. */
int cdi_write(const struct store *store, const struct source *source,
	      struct error *error);
int cdi_remove(const struct store *store, struct error *error);

#endif
