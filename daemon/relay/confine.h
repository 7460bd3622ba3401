/* SPDX-License-Identifier: MIT */
/* The sandbox of a relay that faces the network. */
#ifndef RELAY_CONFINE_H
#define RELAY_CONFINE_H

/* Leaves it the descriptors that it has or is sent, and memory. 0 or an errno. */
int confine(void);

#endif
