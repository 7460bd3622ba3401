/* SPDX-License-Identifier: MIT */
/*
 * The guest's copy of the driver. Each copy is a folder of its own, and one link
 * says which is in use, so a new one takes the place of the old in one step.
 */
#ifndef GUEST_STORE_H
#define GUEST_STORE_H

#include "daemon/guest/source.h"
#include "libvgpu/base/paths.h"

#define STORE_DIR PATHS_GUEST_STORE
#define STORE_CURRENT PATHS_GUEST_DRIVER

struct store {
	const char *root; /* it comes before every path; "" for this system */
	bool is_shared; /* the host's files can be seen here, and need no copy */
};

bool store_exists(const struct store *store);
/* It is empty if there is no copy. */
void store_version(const struct store *store, char *version, size_t size);
/* Whether it has exactly what @source offers. */
bool store_matches(const struct store *store, const struct source *source);
/* After a failure, the old copy is still in use. */
int store_fill(const struct store *store, struct source *source,
	       struct error *error);
int store_remove(const struct store *store, struct error *error);

#endif
