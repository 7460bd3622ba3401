// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "libvgpu/cuda/direct/memory/graph.h"
#include "libvgpu/cuda/direct/memory/ledger.h"
#include "libvgpu/cuda/direct/runtime/paging.h"
#include "libvgpu/cuda/direct/runtime/process.h"

/* The driver takes the memory of graphs in chunks of this size. */
#define GRAPH_CHUNK (32 * MIB)

struct piece {
	uint64_t address, bytes;
};

struct walk {
	struct piece *live;
	size_t count;
	uint64_t bytes, peak;
	int device;
};

_Atomic bool graph_any_allocates;

/* Only the device of the first such node is followed. */
static void graph_note_alloc(struct walk *walk, void *node)
{
	struct cuda_alloc_node alloc;

	if (driver.cuGraphMemAllocNodeGetParams(node, &alloc) ||
	    alloc.placement.location != CUDA_LOCATION_DEVICE ||
	    (walk->peak && alloc.placement.device != walk->device))
		return;
	walk->device = alloc.placement.device;
	walk->live[walk->count++] =
		(struct piece){ alloc.address, alloc.bytes };
	walk->bytes += alloc.bytes;
	walk->peak = MAX(walk->peak, walk->bytes);
}

static void graph_note_free(struct walk *walk, void *node)
{
	uint64_t address = 0;

	driver.cuGraphMemFreeNodeGetParams(node, &address);
	for (size_t i = walk->count; i--;) {
		if (walk->live[i].address != address)
			continue;
		walk->bytes -= walk->live[i].bytes;
		walk->live[i] = walk->live[--walk->count];
		return;
	}
}

/* The driver gives each node its address as it is added, so that order counts. */
static struct walk graph_walk(void *graph)
{
	struct walk walk = { 0 };
	size_t count = 0;
	void **nodes;

	driver.cuGraphGetNodes(graph, NULL, &count);
	nodes = calloc(count + 1, sizeof(*nodes));
	walk.live = calloc(count + 1, sizeof(*walk.live));
	if (!nodes || !walk.live ||
	    driver.cuGraphGetNodes(graph, nodes, &count))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		int type = 0;

		driver.cuGraphNodeGetType(nodes[i], &type);
		if (type == CUDA_NODE_ALLOC)
			graph_note_alloc(&walk, nodes[i]);
		else if (type == CUDA_NODE_FREE)
			graph_note_free(&walk, nodes[i]);
	}
	free(nodes);
	free(walk.live);
	return walk;
}

int graph_instantiate(struct call *call)
{
	int err = paging_look(call);
	struct holding *holding;
	struct walk walk;

	if (err || !graph_any_allocates)
		return err;
	walk = graph_walk(call_pointer(call, 1));
	holding = walk.peak && process_has(walk.device) ?
			  ledger_reserve(HOLDING_GRAPH, walk.device, 0) :
			  NULL;
	if (!holding)
		return CUDA_OK;
	holding->length = ALIGN_UP(walk.peak, GRAPH_CHUNK);
	driver.cuCtxGetCurrent(&holding->context);
	return ledger_settle(call, holding, CUDA_OK);
}

int graph_destroy(struct call *call)
{
	return graph_any_allocates ? ledger_free(call, HOLDING_GRAPH) :
				     call_vendor(call);
}

uint64_t graph_need(void *executable, int *device)
{
	const struct holding *holding =
		ledger_find(HOLDING_GRAPH, (uintptr_t)executable);

	if (!holding)
		return 0;
	*device = holding->device;
	return holding->length;
}
