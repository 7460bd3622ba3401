// SPDX-License-Identifier: MIT
/* The fake's graphs, and the memory that they allocate. */
#include <stdlib.h>

#include "selftests/libvgpu/cuda/fake.h"

static uint64_t graph_bytes, uploaded_peak;

int fake_capture_alloc(struct graph *graph, uint64_t *address, size_t bytes)
{
	struct memory_node *node = &graph->steps[graph->step_count++];

	*node = (struct memory_node){ .bytes = bytes };
	*address = (uintptr_t)node;
	graph->live_bytes += bytes;
	graph->bytes = MAX(graph->bytes, graph->live_bytes);
	return CUDA_OK;
}

int fake_capture_free(struct graph *graph, uint64_t address)
{
	for (size_t i = 0; i < graph->step_count; i++)
		if (address == (uintptr_t)&graph->steps[i])
			graph->live_bytes -= graph->steps[i].bytes;
	graph->steps[graph->step_count++] =
		(struct memory_node){ .freed = address };
	return CUDA_OK;
}

/* Only those that allocate and free. */
FAKE(cuGraphGetNodes, struct graph *graph, struct memory_node **nodes,
     size_t *count)
{
	*count = graph->step_count;
	for (size_t i = 0; nodes && i < *count; i++)
		nodes[i] = &graph->steps[i];
	return CUDA_OK;
}

FAKE(cuGraphNodeGetType, const struct memory_node *node, int *type)
{
	*type = node->bytes ? CUDA_NODE_ALLOC : CUDA_NODE_FREE;
	return CUDA_OK;
}

FAKE(cuGraphMemAllocNodeGetParams, const struct memory_node *node,
     struct cuda_alloc_node *alloc)
{
	*alloc = (struct cuda_alloc_node){ .placement.location =
						   CUDA_LOCATION_DEVICE,
					   .bytes = node->bytes,
					   .address = (uintptr_t)node };
	return CUDA_OK;
}

FAKE(cuGraphMemFreeNodeGetParams, const struct memory_node *node,
     uint64_t *address)
{
	*address = node->freed;
	return CUDA_OK;
}

/* The most that any graph has been let take. */
FAKE(cuFakeGraphPeak, uint64_t *bytes)
{
	*bytes = uploaded_peak;
	return CUDA_OK;
}

FAKE(cuGraphInstantiateWithFlags, struct graph **executable,
     struct graph *graph, uint64_t flags)
{
	*executable = malloc(sizeof(*graph));
	**executable = *graph;
	return CUDA_OK;
}

FAKE(cuGraphDestroy, struct graph *graph)
{
	free(graph);
	return CUDA_OK;
}

FAKE(cuGraphExecDestroy, struct graph *graph)
{
	return cuGraphDestroy(graph);
}

FAKE(cuGraphUpload, struct graph *graph, struct stream *stream)
{
	graph_bytes = MAX(graph_bytes, graph->bytes);
	uploaded_peak = MAX(uploaded_peak, graph_bytes);
	return CUDA_OK;
}

FAKE(cuGraphLaunch, struct graph *graph, struct stream *stream)
{
	for (size_t i = 0; i < graph->count; i++)
		fake_perform(stream, &graph->operations[i]);
	fake_run(stream, graph->ns);
	return cuGraphUpload(graph, stream);
}

FAKE(cuDeviceGetGraphMemAttribute, int device, int which, uint64_t *bytes)
{
	*bytes = device ? 0 : graph_bytes;
	return CUDA_OK;
}

FAKE(cuDeviceGraphMemTrim, int device)
{
	graph_bytes = 0;
	return CUDA_OK;
}
