/* SPDX-License-Identifier: MIT */
/* What the probe says of one device. */
#ifndef WORKER_DESCRIBE_H
#define WORKER_DESCRIBE_H

#include <json.h>

#include "daemon/worker/opencl/vendor.h"
#include "libvgpu/wire/facts.h"

/* NULL for a device that cannot be shared. */
json_object *describe_device(const struct vendor_device *device);
/* Adds @facts to a device's entry. */
void describe_hex(json_object *to, const struct vgpu_fact_list *facts);

#endif
