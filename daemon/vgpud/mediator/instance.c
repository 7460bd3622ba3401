// SPDX-License-Identifier: MIT
#include <errno.h>

#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/model/trust.h"

struct listing {
	struct vgpud *vgpud;
	struct snapshot *snapshot;
};

struct lookup {
	struct vgpud *vgpud;
	struct vgpu *vgpu;
};

bool instance_read(struct vgpud *vgpud, struct nlattr **attrs,
		   struct vgpu *vgpu)
{
	char device[VGPU_NAME_SIZE];

	*vgpu = (struct vgpu){
		.uid = attr_number(attrs[VGPU_A_OWNER_UID]),
		.gid = attr_number(attrs[VGPU_A_OWNER_GID]),
		.open_to_group = attrs[VGPU_A_OWNER_GID],
		.limits = attr_get_limits(attrs),
		.usage = attr_get_usage(attrs),
		.channels = attr_number(attrs[VGPU_A_CHANNELS]),
		.faults = attr_number(attrs[VGPU_A_FAULTS]),
		.doorbells = attr_number(attrs[VGPU_A_DOORBELLS]),
		.traps = attr_number(attrs[VGPU_A_TRAPS]),
		.interrupts = attr_number(attrs[VGPU_A_INTERRUPTS]),
		.vm_open = attrs[VGPU_A_VM_OPEN],
		.revoked = attrs[VGPU_A_REVOKED],
		.has_trust = attrs[VGPU_A_TRUSTED],
		.trusted = attr_number(attrs[VGPU_A_TRUSTED]),
	};
	attr_get(attrs[VGPU_A_UUID], vgpu->uuid, sizeof(vgpu->uuid));
	attr_get_string(attrs[VGPU_A_NAME], vgpu->name, sizeof(vgpu->name));
	attr_get_string(attrs[VGPU_A_PROFILE_NAME], vgpu->profile,
			sizeof(vgpu->profile));
	attr_get_string(attrs[VGPU_A_DEVICE], device, sizeof(device));
	vgpu->device = device_find(vgpud, device);
	return vgpu->device;
}

static int instance_collect(struct nlattr **attrs, void *data)
{
	const struct listing *listing = data;
	struct vgpu vgpu;

	if (!instance_read(listing->vgpud, attrs, &vgpu))
		return snapshot_add_stray(listing->snapshot, vgpu.uuid);
	return snapshot_add(listing->snapshot, &vgpu);
}

int instance_list(struct vgpud *vgpud, struct snapshot *snapshot)
{
	struct listing listing = { vgpud, snapshot };
	int err;

	*snapshot = (struct snapshot){};
	do {
		snapshot->count = snapshot->stray_count = 0;
		err = netlink_request(netlink_message(VGPU_CMD_GET, NLM_F_DUMP),
				      instance_collect, &listing);
	} while (err == -EINTR);
	if (err)
		snapshot_free(snapshot);
	snapshot_sort(snapshot);
	return err;
}

static struct nl_msg *instance_message(enum vgpu_cmd cmd, const uuid_t uuid)
{
	struct nl_msg *message = netlink_message(cmd, 0);

	attr_put(message, VGPU_A_UUID, uuid, VGPU_UUID_SIZE);
	return message;
}

static int instance_take(struct nlattr **attrs, void *data)
{
	const struct lookup *lookup = data;

	return instance_read(lookup->vgpud, attrs, lookup->vgpu) ? 0 : -ENODEV;
}

int instance_get(struct vgpud *vgpud, const uuid_t uuid, struct vgpu *vgpu)
{
	return netlink_request(instance_message(VGPU_CMD_GET, uuid),
			       instance_take, &(struct lookup){ vgpud, vgpu });
}

int instance_revoke(const uuid_t uuid, bool force)
{
	struct nl_msg *message = instance_message(VGPU_CMD_DESTROY, uuid);

	attr_put_flag(message, VGPU_A_FORCE, force);
	return netlink_request(message, NULL, NULL);
}

static void instance_put_label(struct nl_msg *message, const struct vgpu *vgpu)
{
	attr_put_string(message, VGPU_A_NAME, vgpu->name);
	attr_put_u32(message, VGPU_A_OWNER_UID, vgpu->uid);
	if (vgpu->open_to_group)
		attr_put_u32(message, VGPU_A_OWNER_GID, vgpu->gid);
}

static int instance_ask(struct vgpud *vgpud, struct nl_msg *message,
			struct error *error)
{
	int err = netlink_request(message, NULL, NULL);

	return err ? error_set(error, err, "%s refused it: %s",
			       vgpud->mediator->program, netlink_reason(err)) :
		     0;
}

int instance_create(struct vgpud *vgpud, const struct vgpu *vgpu,
		    struct error *error)
{
	struct nl_msg *message = instance_message(VGPU_CMD_CREATE, vgpu->uuid);

	attr_put_string(message, VGPU_A_DEVICE, vgpu->device->name);
	attr_put_string(message, VGPU_A_PROFILE_NAME, vgpu->profile);
	instance_put_label(message, vgpu);
	attr_put_limits(message, &vgpu->limits);
	if (trust_has_vgpu(vgpud, vgpu) &&
	    (!vgpud->mediator->is_module || netlink_knows(VGPU_A_TRUSTED)))
		attr_put_u32(message, VGPU_A_TRUSTED, true);
	return instance_ask(vgpud, message, error);
}

int instance_set(const uuid_t uuid, const struct vgpu_limits *limits)
{
	struct nl_msg *message = instance_message(VGPU_CMD_SET, uuid);

	attr_put_limits(message, limits);
	return netlink_request(message, NULL, NULL);
}

int instance_set_most(const uuid_t uuid, const struct vgpu_limits *limits)
{
	struct vgpu_limits rest = *limits;
	int err = instance_set(uuid, limits);

	if (err != -EBUSY)
		return err;
	rest.bandwidth = 0;
	return instance_set(uuid, &rest) ?: err;
}

int instance_tell_trust(struct vgpud *vgpud, const struct vgpu *vgpu)
{
	struct nl_msg *message;
	int err;

	if (!vgpu->has_trust)
		return 0;
	/* An mdev that has taken a trusted one's UUID must not get its mark. */
	err = mediator_verify(vgpud, vgpu->uuid);
	if (err && trust_is_marked(vgpud, vgpu->uuid))
		return err;
	message = instance_message(VGPU_CMD_SET, vgpu->uuid);
	attr_put_u32(message, VGPU_A_TRUSTED, trust_has_vgpu(vgpud, vgpu));
	return netlink_request(message, NULL, NULL);
}

int instance_suspend(const uuid_t uuid, bool suspended)
{
	return netlink_request(instance_message(suspended ? VGPU_CMD_SUSPEND :
							    VGPU_CMD_RESUME,
						uuid),
			       NULL, NULL);
}

int instance_move(const uuid_t uuid, struct device *to)
{
	struct nl_msg *message = instance_message(VGPU_CMD_MOVE, uuid);

	attr_put_string(message, VGPU_A_DEVICE, to->name);
	return netlink_request(message, NULL, NULL);
}

int instance_identify(struct vgpud *vgpud, const struct vgpu *vgpu,
		      struct error *error)
{
	struct nl_msg *message = instance_message(VGPU_CMD_SET, vgpu->uuid);

	instance_put_label(message, vgpu);
	return instance_ask(vgpud, message, error);
}

int instance_destroy(struct vgpud *vgpud, const uuid_t uuid, bool force)
{
	struct vgpu vgpu = {};
	int err = instance_get(vgpud, uuid, &vgpu);

	/* One on a device that we did not find may have tenants all the same. */
	if (!err || err == -ENODEV)
		err = instance_revoke(uuid, force);
	if (!err)
		log_line("destroyed %s", vgpu.name);
	return err;
}
