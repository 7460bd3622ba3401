// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/opencl/replica.h"

/* Of the extension cl_nv_create_buffer */
#define REPLICA_ON_HOST 1
typedef cl_mem replica_create(cl_context context, cl_mem_flags flags,
			      cl_bitfield where, size_t bytes, void *data,
			      cl_int *err);

/* A smaller one gains less by being pinned than that costs. */
#define REPLICA_PINNED_MIN MIB

/* OpenCL's own ways to pin memory make NVIDIA's driver take as much of the card. */
static void replica_pin(struct replica *replica, size_t bytes)
{
	replica_create *create = cl->clGetExtensionFunctionAddressForPlatform(
		vendor.platform, "clCreateBufferNV");

	if (create)
		replica->pinned = create(vendor.context, CL_MEM_READ_WRITE,
					 REPLICA_ON_HOST, bytes, NULL, NULL);
	if (replica->pinned)
		replica->data = cl->clEnqueueMapBuffer(
			vendor.service, replica->pinned, CL_TRUE,
			CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL,
			NULL);
	if (!replica->data)
		replica_free(replica);
}

bool replica_make(struct replica *replica, size_t bytes)
{
	if (!replica->data && !vendor.is_cpu && bytes >= REPLICA_PINNED_MIN)
		replica_pin(replica, bytes);
	replica->data = replica->data ?: malloc(bytes);
	return replica->data;
}

void replica_free(struct replica *replica)
{
	if (!replica->pinned) {
		free(replica->data);
	} else if (replica->data) {
		cl->clEnqueueUnmapMemObject(vendor.service, replica->pinned,
					    replica->data, 0, NULL, NULL);
		cl->clFinish(vendor.service);
	}
	if (replica->pinned)
		cl->clReleaseMemObject(replica->pinned);
	*replica = (struct replica){ 0 };
}

bool replica_detach(struct replica *replica, size_t bytes)
{
	void *data;

	if (!replica->pinned)
		return true;
	data = malloc(bytes);
	if (!data)
		return false;
	memcpy(data, replica->data, bytes);
	replica_free(replica);
	replica->data = data;
	return true;
}
