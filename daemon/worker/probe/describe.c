// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "daemon/shared/topology.h"
#include "daemon/worker/nvidia/nvidia.h"
#include "daemon/worker/probe/context.h"
#include "daemon/worker/probe/describe.h"
#include "daemon/worker/probe/rocm.h"
#include "daemon/worker/runtime/log.h"
#include "libvgpu/wire/capabilities.h"

/* The CL_DEVICE_* names of the core API, then those of extensions. */
static const struct {
	cl_uint first, last;
} queries[] = {
	{ CL_DEVICE_TYPE, CL_DEVICE_EXTENSIONS },
	{ CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE },
	{ CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, 0x107f },
	{ 0x4000, 0x400a }, /* cl_nv_device_attribute_query */
	{ CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_PCI_BUS_INFO_KHR },
};

static void describe_capabilities(const struct vendor_device *device,
				  struct vgpu_capability_list *capabilities)
{
	char value[16384];
	size_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		for (cl_uint key = queries[i].first; key <= queries[i].last;
		     key++)
			if (!device->cl->clGetDeviceInfo(device->device, key,
							 sizeof(value), value,
							 &bytes))
				vgpu_capabilities_add(capabilities, key, value,
						      bytes);
}

static bool describe_usable(const struct vgpu_capability_list *capabilities)
{
	const char *version =
		vgpu_capabilities_string(capabilities, CL_DEVICE_VERSION);

	return vgpu_capabilities_number(capabilities, CL_DEVICE_AVAILABLE) &&
	       strverscmp(version, "OpenCL 1.2") >= 0;
}

/* The card's own if it has one; else one that lasts while the host is as is. */
static void describe_uuid(const struct vendor_device *device,
			  const struct vgpu_capability_list *capabilities,
			  char *text)
{
	static const uuid_t space = "vgpu device name";
	size_t bytes;
	const void *own = vgpu_capabilities_find(capabilities,
						 CL_DEVICE_UUID_KHR, &bytes);
	char name[1024];
	uuid_t uuid;

	snprintf(name, sizeof(name), "%s\n%s\n%s",
		 vgpu_capabilities_string(capabilities, CL_DEVICE_VENDOR),
		 vgpu_capabilities_string(capabilities, CL_DEVICE_NAME),
		 strrchr(device->id, '#'));
	if (bytes == sizeof(uuid) && !uuid_is_null(own))
		memcpy(uuid, own, sizeof(uuid));
	else
		uuid_generate_sha1(uuid, space, name, strlen(name));
	uuid_unparse_lower(uuid, text);
}

static void describe_string(json_object *to, const char *key, const char *value)
{
	json_object_object_add(to, key, json_object_new_string(value));
}

void describe_hex(json_object *to,
		  const struct vgpu_capability_list *capabilities)
{
	char *hex = must_have(calloc(capabilities->bytes + 1, 2));

	for (size_t i = 0; i < capabilities->bytes; i++)
		snprintf(hex + 2 * i, 3, "%02x",
			 (uint8_t)capabilities->data[i]);
	describe_string(to, "capabilities", hex);
	free(hex);
}

static void describe_address(json_object *to,
			     const struct vgpu_capability_list *capabilities)
{
	size_t bytes;
	const cl_device_pci_bus_info_khr *pci = vgpu_capabilities_find(
		capabilities, CL_DEVICE_PCI_BUS_INFO_KHR, &bytes);
	char text[40];

	if (bytes != sizeof(*pci))
		return;
	snprintf(text, sizeof(text), "%04x:%02x:%02x.%x", pci->pci_domain,
		 pci->pci_bus, pci->pci_device, pci->pci_function);
	describe_string(to, "pci_address", text);
}

static void describe_summary(json_object *to,
			     const struct vgpu_capability_list *capabilities)
{
	static const struct {
		const char *name;
		cl_uint key;
	} strings[] = {
		{ "name", CL_DEVICE_NAME },
		{ "vendor", CL_DEVICE_VENDOR },
		{ "driver", CL_DRIVER_VERSION },
	}, numbers[] = {
		{ "memory_bytes", CL_DEVICE_GLOBAL_MEM_SIZE },
		{ "compute_units", CL_DEVICE_MAX_COMPUTE_UNITS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		describe_string(to, strings[i].name,
				vgpu_capabilities_string(capabilities,
							 strings[i].key));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		json_object_object_add(
			to, numbers[i].name,
			json_object_new_uint64(vgpu_capabilities_number(
				capabilities, numbers[i].key)));
	json_object_object_add(
		to, "discrete",
		json_object_new_boolean(!vgpu_capabilities_number(
			capabilities, CL_DEVICE_HOST_UNIFIED_MEMORY)));
}

json_object *describe_device(const struct vendor_device *device)
{
	struct vgpu_capability_list capabilities = { 0 };
	char uuid[UUID_STR_LEN];
	uint64_t context_bytes;
	json_object *to;
	bool is_cpu;

	describe_capabilities(device, &capabilities);
	if (!describe_usable(&capabilities))
		return NULL;
	is_cpu = vgpu_capabilities_number(&capabilities, CL_DEVICE_TYPE) &
		 CL_DEVICE_TYPE_CPU;
	describe_uuid(device, &capabilities, uuid);
	context_bytes = is_cpu ? 0 : context_measure(device, uuid);
	vgpu_capabilities_add(&capabilities, VGPU_CAPABILITY_CONTEXT_BYTES,
			      &context_bytes, sizeof(context_bytes));
	vgpu_capabilities_add(&capabilities, VGPU_CAPABILITY_INDEX,
			      &device->index, sizeof(device->index));

	to = must_have(json_object_new_object());
	describe_string(to, "id", device->id);
	describe_string(to, "uuid", uuid);
	describe_string(to, "kind", is_cpu ? "cpu" : "gpu");
	/* OpenCL has no way to keep a kernel to a part of a GPU. */
	json_object_object_add(to, "slices",
			       json_object_new_uint64(is_cpu ? topology_init() :
							       0));
	describe_summary(to, &capabilities);
	describe_address(to, &capabilities);
	if (!json_object_object_get(to, "pci_address") &&
	    vgpu_capabilities_number(&capabilities, CL_DEVICE_VENDOR_ID) ==
		    ROCM_VENDOR_ID)
		rocm_describe_address(to, device);
	if (vgpu_capabilities_number(&capabilities, CL_DEVICE_VENDOR_ID) ==
	    NVIDIA_VENDOR_ID)
		nvidia_describe(to, &capabilities);
	describe_hex(to, &capabilities);
	return to;
}
