// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which vGPUs fit on a device, and the memory that each may take. */
#include "internal.h"

static bool is_alphanumeric(char c)
{
	return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
	       (c >= 'A' && c <= 'Z');
}

bool vgpu_core_name_valid(const char *name)
{
	int i;

	if (!is_alphanumeric(name[0]))
		return false;
	for (i = 1; i < VGPU_NAME_SIZE; i++) {
		char c = name[i];

		if (!is_alphanumeric(c) && c != '.' && c != '_' && c != '-')
			return !c;
	}
	return false;
}

bool vgpu_core_limits_valid(const struct vgpu_limits *limits)
{
	return limits->memory_bytes && limits->weight &&
	       limits->weight <= VGPU_WEIGHT_MAX &&
	       limits->cap_percent <= 100 &&
	       limits->priority <= VGPU_PRIORITY_HIGH;
}

__u64 vgpu_core_free_bytes(const struct vgpu_core *core)
{
	return core->config.memory_bytes - core->reserved_bytes;
}

__u32 vgpu_core_available(const struct vgpu_core *core,
			  const struct vgpu_limits *limits)
{
	if (!vgpu_core_limits_valid(limits))
		return 0;
	return vgpu_min(core->config.tenants_max - core->tenants,
			vgpu_div(vgpu_core_free_bytes(core),
				 limits->memory_bytes));
}

/* What is in use above a lowered quota cannot be promised to another. */
static int reserve(struct vgpu_core_tenant *tenant, __u64 quota)
{
	__u64 bytes = vgpu_max(quota, tenant->usage.memory_bytes);
	struct vgpu_core *core = tenant->core;

	if (bytes > tenant->reserved_bytes + vgpu_core_free_bytes(core))
		return -ENOSPC;
	core->reserved_bytes += bytes - tenant->reserved_bytes;
	tenant->reserved_bytes = bytes;
	return 0;
}

int vgpu_core_tenant_add(struct vgpu_core *core,
			 struct vgpu_core_tenant *tenant,
			 const struct vgpu_limits *limits, __u64 now)
{
	/* @limits may lie inside @tenant. */
	struct vgpu_limits wanted = *limits;

	if (!vgpu_core_limits_valid(&wanted))
		return -EINVAL;
	if (!vgpu_core_available(core, &wanted))
		return -ENOSPC;

	*tenant = (struct vgpu_core_tenant){
		.limits = wanted,
		.core = core,
		.vtime = core->classes[wanted.priority].vtime,
		.gap_ns = VGPU_CORE_NEVER,
		.copy_clock = now,
	};
	core->tenants++;
	return reserve(tenant, wanted.memory_bytes);
}

int vgpu_core_tenant_set(struct vgpu_core_tenant *tenant,
			 const struct vgpu_limits *limits, __u64 now)
{
	int err;

	if (!vgpu_core_limits_valid(limits))
		return -EINVAL;
	err = reserve(tenant, limits->memory_bytes);
	if (err)
		return err;

	if (limits->bandwidth != tenant->limits.bandwidth) {
		tenant->copy_clock = now;
		tenant->last_copy_ns = 0;
	}
	vgpu_sched_advance(tenant->core, now);
	vgpu_share_set_limits(tenant, limits);
	vgpu_sched_decide(tenant->core);
	vgpu_gates_publish(tenant);
	return 0;
}

void vgpu_core_tenant_remove(struct vgpu_core_tenant *tenant, __u64 now)
{
	struct vgpu_core *core = tenant->core;

	/* Its last gate took it out of every queue, and ended its lease. */
	core->tenants--;
	core->reserved_bytes -= tenant->reserved_bytes;
	vgpu_core_tick(core, now);
}

int vgpu_core_charge_memory(struct vgpu_core_gate *gate, __u64 bytes)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	if (bytes > vgpu_excess(tenant->limits.memory_bytes,
				tenant->usage.memory_bytes))
		return -EDQUOT;
	gate->memory_bytes += bytes;
	tenant->usage.memory_bytes += bytes;
	return 0;
}

int vgpu_core_uncharge_memory(struct vgpu_core_gate *gate, __u64 bytes)
{
	struct vgpu_core_tenant *tenant = gate->tenant;

	if (bytes > gate->memory_bytes)
		return -EINVAL;
	gate->memory_bytes -= bytes;
	tenant->usage.memory_bytes -= bytes;
	return reserve(tenant, tenant->limits.memory_bytes);
}
