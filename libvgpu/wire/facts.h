/* SPDX-License-Identifier: MIT */
/*
 * A device's facts: what clients enumerate from without starting a worker. They
 * are records of a key, a size and a value padded to 8 bytes. Keys below
 * VGPU_FACT_FIRST are OpenCL's CL_DEVICE_* names, with the driver's answers.
 */
#ifndef VGPU_FACTS_H
#define VGPU_FACTS_H

#include "kmod/uapi/vgpu.h"
#include "libvgpu/util/util.h"

enum vgpu_fact {
	/* Those of OpenCL's that other code than the ICD needs */
	VGPU_FACT_TYPE = 0x1000,
	VGPU_FACT_VENDOR_ID = 0x1001,
	VGPU_FACT_NAME = 0x102b,
	VGPU_FACT_UUID = 0x106a,

	VGPU_FACT_FIRST = 0x10000,
	/* u64: the device memory that a context takes */
	VGPU_FACT_CONTEXT_BYTES = VGPU_FACT_FIRST,
	/* u8: 1 if the device is a MIG instance, which serves CUDA alone */
	VGPU_FACT_MIG,
	/* u8: 1 if the worker is on another machine; the relay adds it */
	VGPU_FACT_REMOTE,
	/* u32: the CUDA driver's version, if workers can forward CUDA */
	VGPU_FACT_CUDA_VERSION,
	/* s32[]: CUDA's device attributes, or INT32_MIN where there is none */
	VGPU_FACT_CUDA_ATTRIBUTES,
	/* u32: which of its OpenCL platform's devices it is */
	VGPU_FACT_INDEX,
};

#define VGPU_FACT_TYPE_CPU 2

struct vgpu_fact_list {
	size_t bytes;
	_Alignas(8) char data[VGPU_FACTS_MAX];
};

/* -ENOSPC when the list is full. */
int vgpu_facts_add(struct vgpu_fact_list *facts, uint32_t key,
		   const void *value, size_t bytes);
/* NULL if there is no such fact. */
const void *vgpu_facts_find(const struct vgpu_fact_list *facts, uint32_t key,
			    size_t *bytes);
/* A fact that is an unsigned number of any width; 0 if there is none. */
uint64_t vgpu_facts_number(const struct vgpu_fact_list *facts, uint32_t key);
/* A fact that is a string; "" if there is none. */
const char *vgpu_facts_string(const struct vgpu_fact_list *facts, uint32_t key);

#endif
