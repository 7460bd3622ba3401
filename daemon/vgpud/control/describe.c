// SPDX-License-Identifier: MIT
#include <string.h>
#include <unistd.h>

#include "daemon/vgpud/base/user.h"
#include "daemon/shared/vm_link.h"
#include "daemon/vgpud/control/describe.h"
#include "daemon/vgpud/control/rewriting.h"
#include "daemon/vgpud/metrics/sensors.h"
#include "daemon/vgpud/model/mediator.h"
#include "daemon/vgpud/model/pod.h"
#include "daemon/vgpud/model/term.h"
#include "daemon/vgpud/model/trust.h"
#include "daemon/vgpud/service/lockout.h"
#include "daemon/vgpud/service/programs.h"
#include "daemon/vgpud/service/temporary.h"
#include "daemon/vgpud/store/store.h"
#include "libvgpu/control/limit.h"

void describe_time(struct json_object *json, const char *key, time_t time)
{
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&time, &parts))
		strftime(text, sizeof(text), "%FT%TZ", &parts);
	field_add_string(json, key, time ? text : NULL);
}

struct json_object *describe_daemon(struct vgpud *vgpud)
{
	struct json_object *json = json_object_new_object();

	field_add_string(json, "version", VGPU_VERSION);
	field_add_string(json, "mediator", vgpud->mediator->name);
	field_add_number(json, "pid", getpid());
	field_add_bool(json, "private", vgpud->is_private);
	field_add_bool(json, "vgpus_only", lockout_is_in_force());
	field_add_string(json, "runtime_dir", vgpud->runtime_dir);
	field_add_string(json, "metrics",
			 *vgpud->metrics ? vgpud->metrics : NULL);
	field_add_string(json, "listen", *vgpud->listen ? vgpud->listen : NULL);
	return json;
}

/* "None" is null. */
static void describe_ceiling(struct json_object *json, const char *key,
			     uint64_t value)
{
	json_object_object_add(json, key,
			       value ? json_object_new_uint64(value) : NULL);
}

static void describe_mediation(struct json_object *json,
			       const struct device *device)
{
	field_add_string(json, "mediator", device->vgpud->mediator->name);
	field_add_bool(json, "cuda", device_cuda(device));
	field_add_bool(json, "sandboxed", device->sandboxed);
	field_add_string(json, "sandbox_error",
			 device->sandboxed ? NULL : device->sandbox_error.text);
}

static void describe_scheduler(struct json_object *json,
			       const struct device *device)
{
	const char *container = trust_is_needed(device) ? "isolated" : "direct";
	bool steered = device->capacity.core.steered;

	field_add_string(json, "scheduler", steered ? "steered" : "gate");
	field_add_string(json, "steering_error",
			 field_string(device->probed, "not_steerable"));
	field_add_string(json, "interface_error",
			 field_string(device->probed, "unknown_interface"));
	field_add_string(json, "container",
			 device_cuda(device) ? container : NULL);
}

struct json_object *describe_device(const struct device *device,
				    const struct snapshot *snapshot)
{
	struct json_object *json = json_object_new_object();
	const struct json_object *probed = device->probed;
	const struct vgpu *vgpu;
	unsigned int vgpus = 0;

	snapshot_for_each(vgpu, snapshot)
		vgpus += vgpu->device == device;
	field_add_string(json, "name", device->name);
	field_add_string(json, "uuid", UUID_TEXT(device->uuid));
	field_add_string(json, "kind", field_string(probed, "kind"));
	field_add_string(json, "model", field_string(probed, "name"));
	field_add_string(json, "vendor", field_string(probed, "vendor"));
	field_add_string(json, "driver", field_string(probed, "driver"));
	field_add_string(json, "pci_address",
			 field_string(probed, "pci_address"));
	field_add_bool(json, "mig", device_is_mig(device));
	rewriting_describe_device(json, device);
	field_add_number(json, "compute_units",
			 field_number(probed, "compute_units"));
	field_add_number(json, "memory_physical_bytes",
			 field_number(probed, "memory_bytes"));
	field_add_number(json, "memory_bytes",
			 device->capacity.core.memory_bytes);
	field_add_number(json, "memory_free_bytes",
			 device->capacity.free_bytes);
	field_add_number(json, "memory_overcommit_bytes",
			 device->capacity.core.overcommit_bytes);
	describe_ceiling(json, "paging_memory_bytes",
			 device->capacity.core.paging_bytes);
	describe_ceiling(json, "idle_timeout_ms",
			 device->capacity.core.idle_ms);
	field_add_bool(json, "pages_cuda", device_pages_cuda(device));
	describe_scheduler(json, device);
	field_add_string(json, "policy",
			 config_policy_name(device->capacity.core.policy));
	field_add_number(json, "time_slice_us",
			 device->capacity.core.timeslice_us);
	field_add_number(json, "slices", device->capacity.core.slices);
	field_add_number(json, "slices_free", device->capacity.free_slices);
	field_add_number(json, "vgpus", vgpus);
	sensors_describe(json, device);
	describe_mediation(json, device);
	return json;
}

static void describe_share(struct json_object *json,
			   const struct vgpu_limits *limits)
{
	field_add_string(json, "mode", limits->slices ? "space" : "time");
	field_add_number(json, "slices", limits->slices);
	field_add_number(json, "weight", limits->weight);
	describe_ceiling(json, "cap_percent", limits->cap_percent);
	field_add_string(json, "priority",
			 limit_priority_name(limits->priority));
	describe_ceiling(json, "bandwidth_bytes_per_second", limits->bandwidth);
}

struct json_object *describe_profile(const struct device *device,
				     const struct profile *profile)
{
	struct json_object *json = json_object_new_object();
	const struct capacity *capacity = &device->capacity;
	bool is_mdev = device->vgpud->mediator->is_module;
	struct error type;

	error_format(&type, "%s-%s", capacity->mdev_prefix, profile->name);
	field_add_string(json, "name", profile->name);
	field_add_string(json, "device", device->name);
	field_add_number(json, "memory_bytes", profile->limits.memory_bytes);
	describe_share(json, &profile->limits);
	field_add_bool(json, "trusted",
		       trust_has_profile(device->vgpud, profile->name));
	field_add_number(json, "available", profile->available);
	field_add_string(json, "mdev_parent",
			 is_mdev ? capacity->mdev_parent : NULL);
	field_add_string(json, "mdev_type", is_mdev ? type.text : NULL);
	return json;
}

static const char *describe_state(const struct vgpu *vgpu)
{
	if (vgpu->revoked)
		return "removing";
	if (vgpu->usage.suspended)
		return "suspended";
	return vgpu->channels || vgpu->vm_open ? "in-use" : "idle";
}

static void describe_term(struct json_object *json, struct term term)
{
	uint64_t left = term.end - MIN(term_now(), term.end);

	describe_time(json, "expires", (time_t)term.end);
	json_object_object_add(json, "seconds_left",
			       term.end ? json_object_new_uint64(left) : NULL);
}

static void describe_access(struct vgpud *vgpud, struct json_object *json,
			    const struct vgpu *vgpu)
{
	struct pod pod = pod_of(vgpud, vgpu->uuid);
	char path[PATH_MAX];

	field_add_string(json, "owner", USER_TEXT(vgpu->uid));
	field_add_number(json, "owner_uid", vgpu->uid);
	json_object_object_add(
		json, "owner_gid",
		vgpu->open_to_group ? json_object_new_uint64(vgpu->gid) : NULL);
	field_add_bool(json, "open_to_group", vgpu->open_to_group);
	field_add_string(json, "namespace", pod.namespace);
	field_add_string(json, "pod", pod.name);
	vgpud->mediator->path(vgpud, vgpu, path);
	field_add_string(json, "path", path);
	file_path(path, KERNEL_MDEVS "/%s", UUID_TEXT(vgpu->uuid));
	field_add_string(json, "mdev_path",
			 vgpud->mediator->is_module ? path : NULL);
	file_path(path, "%s/" VM_LINK_DIR "/%s", vgpud->runtime_dir,
		  UUID_TEXT(vgpu->uuid));
	field_add_string(json, "vfio_user_path",
			 vgpud->mediator->is_module ? NULL : path);
}

static void describe_trust(struct vgpud *vgpud, struct json_object *json,
			   const struct vgpu *vgpu)
{
	static const char *const names[] = { [TRUST_DIRECT] = "direct",
					     [TRUST_ISOLATED] = "isolated",
					     [TRUST_REFUSED] = "refused" };
	struct error why;
	enum trust_container container = trust_judge(vgpud, vgpu, &why);

	field_add_bool(json, "trusted", trust_has_vgpu(vgpud, vgpu));
	field_add_string(json, "container",
			 device_cuda(vgpu->device) ? names[container] : NULL);
	field_add_string(json, "container_error",
			 container == TRUST_REFUSED ? why.text : NULL);
}

struct json_object *describe_vgpu(struct vgpud *vgpud, const struct vgpu *vgpu)
{
	struct json_object *json = json_object_new_object();

	field_add_string(json, "name", vgpu->name);
	field_add_string(json, "uuid", UUID_TEXT(vgpu->uuid));
	field_add_string(json, "profile", vgpu->profile);
	field_add_string(json, "device", vgpu->device->name);
	field_add_string(json, "state", describe_state(vgpu));
	field_add_bool(json, "temporary", temporary_is(vgpu->uuid));
	field_add_bool(json, "persistent", store_is_persistent(vgpu->uuid));
	field_add_string(json, "problem", NULL);
	describe_term(json, term_of(vgpud, vgpu->uuid));
	describe_access(vgpud, json, vgpu);
	describe_mediation(json, vgpu->device);
	describe_trust(vgpud, json, vgpu);
	field_add_number(json, "memory_limit_bytes", vgpu->limits.memory_bytes);
	field_add_number(json, "memory_used_bytes", vgpu->usage.memory_bytes);
	field_add_number(json, "memory_resident_bytes",
			 vgpu->usage.resident_bytes);
	field_add_bool(json, "paging", vgpu->usage.paging);
	field_add_number(json, "paged_bytes", vgpu->usage.paged_bytes);
	describe_share(json, &vgpu->limits);
	rewriting_describe(vgpud, json, vgpu);
	field_add_number(json, "channels", vgpu->channels);
	field_add_bool(json, "vm_open", vgpu->vm_open);
	field_add_number(json, "busy_ns", vgpu->usage.busy_ns);
	field_add_number(json, "wait_ns", vgpu->usage.wait_ns);
	field_add_number(json, "throttled_ns", vgpu->usage.throttled_ns);
	field_add_number(json, "copied_bytes", vgpu->usage.copied_bytes);
	field_add_number(json, "faults", vgpu->faults);
	if (vgpud->mediator->is_module)
		field_add_number(json, "doorbells", vgpu->doorbells);
	field_add_number(json, "traps", vgpu->traps);
	field_add_number(json, "interrupts", vgpu->interrupts);
	return json;
}

struct json_object *describe_with_programs(struct vgpud *vgpud,
					   const struct vgpu *vgpu,
					   const struct channel_list *channels)
{
	struct json_object *json = describe_vgpu(vgpud, vgpu);
	struct programs programs;

	programs_find(&programs, channels, vgpu->uuid);
	json_object_object_add(json, "processes", programs_describe(&programs));
	return json;
}

/* It has every field of a vGPU, but uses nothing and is nowhere. */
struct json_object *describe_missing(struct vgpud *vgpud,
				     const struct record *record)
{
	static struct device absent;
	struct vgpu vgpu = {};
	struct json_object *json;

	absent.vgpud = vgpud;
	memcpy(&vgpu, &record->vgpu, offsetof(struct vgpu, usage));
	vgpu.device = device_find_uuid(vgpud, record->device_uuid) ?: &absent;
	limit_patch_apply(&record->own, &vgpu.limits);
	json = describe_vgpu(vgpud, &vgpu);
	field_add_string(json, "device", record->device_name);
	field_add_string(json, "state", "missing");
	field_add_string(json, "problem", store_why_missing(record));
	field_add_string(json, "path", NULL);
	field_add_string(json, "mdev_path", NULL);
	field_add_string(json, "vfio_user_path", NULL);
	field_add_string(json, "sandbox_error", NULL);
	json_object_object_add(json, "processes", json_object_new_array());
	return json;
}
