// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/isolated/card.h"
#include "daemon/worker/runtime/backend.h"
#include "daemon/worker/supply/backend.h"
#include "daemon/worker/supply/catalogue.h"

/* Among CUDA's device attributes */
#define SUPPLY_PCI_BUS 33
#define SUPPLY_PCI_SLOT 34
#define SUPPLY_PCI_DOMAIN 50

const char *supply_obstacle;
static struct vgpu_nvidia supply_card;
static char supply_refusal[RM_WHY_SIZE];

static bool supply_refuse(const char *why)
{
	snprintf(supply_refusal, sizeof(supply_refusal), "%s", why);
	return false;
}

static void supply_note_capabilities(void)
{
	static struct vgpu_capability_list capabilities;
	int32_t attributes[SUPPLY_PCI_DOMAIN + 1] = { 0 };
	const void *found;
	size_t bytes;

	if (loop_end.ops->get_capabilities(&loop_end, &capabilities))
		log_fatal("cannot read the device's capabilities");
	found = vgpu_capabilities_find(&capabilities,
				       VGPU_CAPABILITY_CUDA_ATTRIBUTES, &bytes);
	if (found)
		memcpy(attributes, found, MIN(bytes, sizeof(attributes)));
	snprintf(supply_card.bus_id, sizeof(supply_card.bus_id),
		 "%04x:%02x:%02x.0", (uint16_t)attributes[SUPPLY_PCI_DOMAIN],
		 (uint8_t)attributes[SUPPLY_PCI_BUS],
		 (uint8_t)attributes[SUPPLY_PCI_SLOT]);
	snprintf(supply_card.model, sizeof(supply_card.model), "%s",
		 vgpu_capabilities_string(&capabilities, VGPU_CAPABILITY_NAME));
}

/* It fails where an isolated tenant would, so the guest keeps forwarded CUDA. */
static bool supply_find_card(const char *library, const char *uuid)
{
	struct rm_version version = { .command = RM_VERSION_QUERY };
	void *vendor;

	if (supply_obstacle)
		return supply_refuse(supply_obstacle);
	vendor = dlopen(library, RTLD_LAZY);
	if (!vendor)
		return supply_refuse(dlerror());
	rm_bind(vendor);
	if (!card_open(uuid, supply_refusal))
		return false;
	if (rm_ioctl(card.own.fd, RM_VERSION, &version))
		return supply_refuse("its driver does not tell its version");
	supply_card.minor = card.minor;
	snprintf(supply_card.version, sizeof(supply_card.version), "%.31s",
		 version.text);
	snprintf(supply_card.uuid, sizeof(supply_card.uuid), "%s", card.name);
	return true;
}

void supply_open(const char *library, const char *uuid,
		 void (*loaded)(void *handle))
{
	if (!supply_find_card(library, uuid))
		return;
	*supply_refusal = '\0';
	supply_note_capabilities();
	if (!catalogue_open(library))
		supply_refuse("a worker cannot read NVIDIA's libcuda");
}

static void supply_read(const struct vgpu_supply_read *message)
{
	static char data[VGPU_SUPPLY_READ_BYTES];
	ssize_t got = catalogue_read(message->index, message->offset, data,
				     sizeof(data));

	backend_answer_data(message->ticket, (int)MIN(got, 0), 0, data,
			    MAX(got, 0));
}

static void supply_handle(const struct vgpu_header *message)
{
	const struct vgpu_wire_request *request = (const void *)message;

	if (backend_handle_common(message, VGPU_SUPPLY_HELLO))
		return;
	if (message->opcode == VGPU_SUPPLY_HELLO)
		backend_greet((const void *)message, VGPU_SUPPLY_MAJOR,
			      VGPU_SUPPLY_MINOR, 0, false);
	else if (!message->opcode)
		log_fatal("the client sent a message that is not for us");
	else if (*supply_refusal)
		backend_answer_data(request->ticket, VGPU_SUPPLY_REFUSED, 0,
				    supply_refusal, strlen(supply_refusal));
	else if (message->opcode == VGPU_SUPPLY_DESCRIBE)
		backend_answer_data(request->ticket, 0, 0, &supply_card,
				    sizeof(supply_card));
	else if (message->opcode == VGPU_SUPPLY_LIST)
		backend_answer_data(request->ticket, 0, 0, catalogue.files,
				    catalogue.count * sizeof(*catalogue.files));
	else if (message->opcode == VGPU_SUPPLY_READ)
		supply_read((const void *)message);
}

static bool supply_is_full(void)
{
	return false;
}

static bool supply_advance(uint64_t now)
{
	return false;
}

static uint64_t supply_settle(uint64_t now, bool quiet)
{
	return vgpu_gate_poll(&loop_gate, false, now);
}

void supply_serve(int channel, unsigned int build_ms)
{
	static const struct loop_backend backend = {
		.commands = &vgpu_supply_commands,
		.replies = &vgpu_supply_replies,
		.handle = supply_handle,
		.full = supply_is_full,
		.advance = supply_advance,
		.settle = supply_settle,
	};

	loop_run(channel, &backend);
}
