/* SPDX-License-Identifier: MIT */
/* Graphs, their nodes, and executable graphs. */
#ifndef WORKER_CUDA_GRAPH_H
#define WORKER_CUDA_GRAPH_H

#include "daemon/worker/cuda/handle.h"

extern const struct object_type node_type, executable_type;

/* Where a new node goes, in the driver's terms. */
struct graph_place {
	struct object *owner;
	uint32_t id;
	void *graph, *node;
	void **after; /* valid until the next place is found */
	size_t count;
};

int graph_find_place(struct graph_place *place, uint32_t graph, uint32_t id,
		     const uint32_t *after, size_t count);
#define GRAPH_PLACE(place, message)                                \
	graph_find_place(place, (message)->graph, (message)->node, \
			 (message)->after, (message)->after_count)
/* Unless @status is an error, which it returns. */
int graph_name_node(const struct graph_place *place, int status);

void graph_adopt(uint32_t id, void *graph);

/*
 * The driver keeps no module or window for a graph that uses it. So each graph
 * and capture pins, and what was lent stays until no pin is left.
 */
void graph_pin(void);
void graph_unpin(void);
void graph_lend(struct object *object);

#endif
