// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "daemon/vgpud/mediator.h"
#include "daemon/vgpud/metrics.h"
#include "libvgpu/control/limit.h"

/* A series of each vGPU, read from a field of struct vgpu. */
struct family {
	const char *name;
	size_t offset, size;
	uint64_t per_unit; /* how many of the field make one of the base unit */
	const char *help;
	bool needs_kernel;
};

#define FIELD(member) \
	offsetof(struct vgpu, member), sizeof(((struct vgpu *)0)->member)

static const struct family families[] = {
	{ "vgpu_busy_seconds_total", FIELD(usage.busy_ns), NSEC_PER_SEC,
	  "Device time charged to the vGPU." },
	{ "vgpu_throttled_seconds_total", FIELD(usage.throttled_ns),
	  NSEC_PER_SEC, "Time for which the vGPU's cap held its work back." },
	{ "vgpu_memory_used_bytes", FIELD(usage.memory_bytes), 1,
	  "Device memory that the vGPU holds." },
	{ "vgpu_memory_limit_bytes", FIELD(limits.memory_bytes), 1,
	  "The vGPU's memory quota." },
	{ "vgpu_copied_bytes_total", FIELD(usage.copied_bytes), 1,
	  "Data moved between host and device." },
	{ "vgpu_faults_total", FIELD(faults), 1,
	  "Channels whose worker died, hung or did not start." },
	{ "vgpu_channels", FIELD(channels), 1, "Open channels." },
	{ "vgpu_weight", FIELD(limits.weight), 1,
	  "The vGPU's weight on a contended device." },
	{ "vgpu_slices", FIELD(limits.slices), 1,
	  "The slices that the vGPU owns, or 0 if it shares by time." },
	{ "vgpu_cap_ratio", FIELD(limits.cap_percent), 100,
	  "The ceiling on the vGPU's part of device time, or 0 for none." },
	{ "vgpu_bandwidth_limit_bytes_per_second", FIELD(limits.bandwidth), 1,
	  "The ceiling on the vGPU's copies, or 0 for none." },
	{ "vgpu_doorbells_total", FIELD(doorbells), 1,
	  "Doorbells that the vGPU's clients rang.", true },
	{ "vgpu_traps_total", FIELD(traps), 1,
	  "Trapped accesses by the vGPU's guest.", true },
	{ "vgpu_interrupts_total", FIELD(interrupts), 1,
	  "Interrupts sent to the vGPU's guest.", true },
};

static void metrics_head(struct evbuffer *out, const char *name,
			 const char *type, const char *help)
{
	evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help,
			    name, type);
}

/* A further label, whose value may hold anything. */
static void metrics_label(struct evbuffer *out, const char *name,
			  const char *value)
{
	struct error clean;

	error_format(&clean, "%s", value ?: "");
	evbuffer_add_printf(out, ",%s=\"", name);
	for (const char *at = clean.text; *at; at++) {
		if (*at == '"' || *at == '\\')
			evbuffer_add(out, "\\", 1);
		evbuffer_add(out, at, 1);
	}
	evbuffer_add(out, "\"", 1);
}

/* Leaves the labels open. No valid name needs escaping. */
static void metrics_open(struct evbuffer *out, const char *name,
			 const struct vgpu *vgpu)
{
	evbuffer_add_printf(
		out, "%s{vgpu=\"%s\",uuid=\"%s\",device=\"%s\",profile=\"%s\"",
		name, vgpu->name, UUID_TEXT(vgpu->uuid), vgpu->device->name,
		vgpu->profile);
}

static void metrics_close(struct evbuffer *out, uint64_t value,
			  uint64_t per_unit)
{
	if (per_unit == 1)
		evbuffer_add_printf(out, "} %" PRIu64 "\n", value);
	else
		evbuffer_add_printf(out, "} %.15g\n",
				    (double)value / (double)per_unit);
}

static void metrics_family(struct evbuffer *out, const struct family *family,
			   const struct roster *roster)
{
	const struct vgpu *vgpu;

	metrics_head(out, family->name,
		     strstr(family->name, "_total") ? "counter" : "gauge",
		     family->help);
	roster_for_each(vgpu, roster) {
		const void *field = (const char *)vgpu + family->offset;

		metrics_open(out, family->name, vgpu);
		metrics_close(out,
			      family->size == sizeof(__u32) ?
				      *(const __u32 *)field :
				      *(const __u64 *)field,
			      family->per_unit);
	}
}

static void metrics_waits(struct evbuffer *out, const struct vgpu *vgpu)
{
	uint64_t count = 0;

	for (int i = 0; i < VGPU_WAIT_BUCKETS; i++) {
		count += vgpu->usage.wait_buckets[i];
		metrics_open(out, "vgpu_lease_wait_seconds_bucket", vgpu);
		if (i == VGPU_WAIT_BUCKETS - 1)
			metrics_label(out, "le", "+Inf");
		else
			evbuffer_add_printf(out, ",le=\"%.15g\"",
					    (double)VGPU_WAIT_BOUND_NS(i) /
						    NSEC_PER_SEC);
		metrics_close(out, count, 1);
	}
	metrics_open(out, "vgpu_lease_wait_seconds_sum", vgpu);
	metrics_close(out, vgpu->usage.wait_ns, NSEC_PER_SEC);
	metrics_open(out, "vgpu_lease_wait_seconds_count", vgpu);
	metrics_close(out, count, 1);
}

static void metrics_vgpus(struct evbuffer *out, const struct roster *roster)
{
	const struct vgpu *vgpu;

	metrics_head(out, "vgpu_info", "gauge", "A vGPU and its priority.");
	roster_for_each(vgpu, roster) {
		metrics_open(out, "vgpu_info", vgpu);
		metrics_label(out, "priority",
			      limit_priority_name(vgpu->limits.priority));
		metrics_close(out, 1, 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (!families[i].needs_kernel || vgpud.mediator->serves_vms)
			metrics_family(out, &families[i], roster);
	metrics_head(out, "vgpu_lease_wait_seconds", "histogram",
		     "How long the vGPU waited for each lease.");
	roster_for_each(vgpu, roster)
		metrics_waits(out, vgpu);
}

static void metrics_open_device(struct evbuffer *out, const char *name,
				const struct device *device)
{
	evbuffer_add_printf(out, "%s{device=\"%s\"", name, device->name);
}

static void metrics_device_info(struct evbuffer *out,
				const struct device *device)
{
	metrics_open_device(out, "vgpu_device_info", device);
	metrics_label(out, "device_uuid", UUID_TEXT(device->uuid));
	metrics_label(out, "kind", field_string(device->probed, "kind"));
	metrics_label(out, "model", field_string(device->probed, "name"));
	metrics_label(out, "driver", field_string(device->probed, "driver"));
	metrics_label(out, "policy",
		      config_policy_name(device->offer.core.policy));
	metrics_label(out, "sandboxed", device->sandboxed ? "true" : "false");
	metrics_close(out, 1, 1);
}

static void metrics_device_profiles(struct evbuffer *out,
				    const struct device *device)
{
	for (unsigned int i = 0; i < device->offer.profile_count; i++) {
		metrics_open_device(out, "vgpu_profile_available", device);
		metrics_label(out, "profile", device->offer.profiles[i].name);
		metrics_close(out, device->offer.profiles[i].available, 1);
	}
}

static void metrics_device_slices(struct evbuffer *out)
{
	const struct device *device;

	metrics_head(
		out, "vgpu_device_slices", "gauge",
		"The slices that the device divides into, or 0 if it cannot.");
	device_for_each(device) {
		metrics_open_device(out, "vgpu_device_slices", device);
		metrics_close(out, device->offer.core.slices, 1);
	}
	metrics_head(out, "vgpu_device_slices_free", "gauge",
		     "Slices that no vGPU owns.");
	device_for_each(device) {
		metrics_open_device(out, "vgpu_device_slices_free", device);
		metrics_close(out, device->offer.free_slices, 1);
	}
}

static void metrics_devices(struct evbuffer *out)
{
	const struct device *device;

	metrics_head(out, "vgpu_device_info", "gauge",
		     "A device and its driver.");
	device_for_each(device)
		metrics_device_info(out, device);
	metrics_head(out, "vgpu_device_memory_bytes", "gauge",
		     "Memory that the device offers to vGPUs.");
	device_for_each(device) {
		metrics_open_device(out, "vgpu_device_memory_bytes", device);
		metrics_close(out, device->offer.core.memory_bytes, 1);
	}
	metrics_head(out, "vgpu_device_memory_free_bytes", "gauge",
		     "Memory that no vGPU has been given.");
	device_for_each(device) {
		metrics_open_device(out, "vgpu_device_memory_free_bytes",
				    device);
		metrics_close(out, device->offer.free_bytes, 1);
	}
	metrics_head(out, "vgpu_profile_available", "gauge",
		     "How many more vGPUs of the profile fit.");
	device_for_each(device)
		metrics_device_profiles(out, device);
}

int metrics_write(struct evbuffer *out)
{
	struct roster all, live = {};
	struct device *device;
	struct vgpu *vgpu;
	int err = roster_load(&all);

	roster_for_each(vgpu, &all)
		if (!vgpu->revoked)
			err = err ?: roster_add(&live, vgpu);
	device_for_each(device)
		err = err ?: vgpud.mediator->survey(device);
	if (!err) {
		metrics_head(out, "vgpu_daemon_info", "gauge",
			     "The daemon's version and mediator.");
		evbuffer_add_printf(out,
				    "vgpu_daemon_info{version=\"" VGPU_VERSION
				    "\",mediator=\"%s\"} 1\n",
				    vgpud.mediator->name);
		metrics_devices(out);
		metrics_device_slices(out);
		metrics_vgpus(out, &live);
	}
	roster_free(&all);
	roster_free(&live);
	return err;
}
