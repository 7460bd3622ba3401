// SPDX-License-Identifier: MIT
/* A whole card, or a virtual function, for one VM: to vfio-pci and back. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/vgpuctl/hardware/hardware.h"

#define PASSTHROUGH_FUNCTIONS 8

/* The functions that move together: a GPU and its sound, say. */
struct card {
	char address[ADDRESS_SIZE];
	char functions[PASSTHROUGH_FUNCTIONS][ADDRESS_SIZE];
	size_t count;
};

static bool passthrough_is_part(const char *address, const char *other)
{
	return !strcmp(address, other) ||
	       (!strncmp(address, other, strcspn(address, ".") + 1) &&
		!pci_has(address, "physfn") && !pci_has(other, "physfn") &&
		!pci_is_bridge(other));
}

static bool passthrough_is_vfio(const char *address)
{
	return !strcmp(PCI_DRIVER(address), PCI_VFIO);
}

/* The IOMMU cannot tell a group's members apart, so none may do DMA for the host. */
static int passthrough_check_neighbour(const char *address, const char *other)
{
	struct pci_text driver = pci_link(other, "driver");

	if (!*driver.text || pci_is_bridge(other) ||
	    passthrough_is_vfio(other) || !strcmp(driver.text, "pci-stub"))
		return EXIT_SUCCESS;
	return complain(
		"%s shares IOMMU group %s with %s (%s), which the host uses through %s (move the card to another slot, or unbind that driver)",
		address, pci_link(address, "iommu_group").text, other,
		pci_model(other).text, driver.text);
}

static int passthrough_find(const char *operand, struct card *card, bool check)
{
	int status = hardware_function(operand, card->address);
	glob_t group;

	card->count = 0;
	if (status)
		return status;
	if (pci_is_bridge(card->address))
		return complain("%s is a bridge (see 'vgpuctl inventory')",
				card->address);
	group = pci_glob(card->address, "iommu_group/devices/*");
	if (!group.gl_pathc)
		status = complain(
			"%s has no IOMMU group (turn on VT-d or AMD-Vi in the firmware, and on Intel boot with intel_iommu=on)",
			card->address);
	for (size_t i = 0; !status && i < group.gl_pathc; i++) {
		const char *other = basename(group.gl_pathv[i]);

		if (card->count < PASSTHROUGH_FUNCTIONS &&
		    passthrough_is_part(card->address, other))
			address_parse(other, card->functions[card->count++]);
		else if (check)
			status = passthrough_check_neighbour(card->address,
							     other);
	}
	globfree(&group);
	return status;
}

/* With an empty @driver, the function goes to whichever knows it. */
static int passthrough_bind(const char *address, const char *driver)
{
	int err =
		pci_write(address, "driver_override", *driver ? driver : "\n");

	if (!err && pci_has(address, "driver"))
		err = pci_write(address, "driver/unbind", address);
	err = err ?: file_poke("/sys/bus/pci/drivers_probe", address);
	if (err)
		return complain("cannot change the driver of %s: %s", address,
				strerror(-err));
	if (*driver && strcmp(PCI_DRIVER(address), driver) != 0)
		return complain("%s refused %s (see 'dmesg')", driver, address);
	return EXIT_SUCCESS;
}

static int passthrough_load_vfio(void)
{
	char *const argv[] = { "/sbin/modprobe", PCI_VFIO, NULL };
	pid_t pid;

	if (!posix_spawn(&pid, argv[0], NULL, NULL, argv, environ))
		waitpid(pid, NULL, 0);
	if (access("/sys/bus/pci/drivers/" PCI_VFIO, F_OK))
		return complain("cannot load " PCI_VFIO
				" (install the kernel's modules)");
	return EXIT_SUCCESS;
}

/* libvirt is not to manage it: it would unbind a card that has vGPUs. */
static void passthrough_print(const struct card *card)
{
	struct address at;

	for (size_t i = 0; i < card->count; i++) {
		address_split(card->functions[i], &at);
		printf("<hostdev mode='subsystem' type='pci' managed='no'>\n"
		       "  <source>\n"
		       "    <address domain='0x%04x' bus='0x%02x' slot='0x%02x' function='0x%x'/>\n"
		       "  </source>\n"
		       "</hostdev>\n",
		       at.domain, at.bus, at.slot, at.function);
	}
}

int passthrough_xml(const char *operand)
{
	struct card card = { .count = 1 };
	int status = hardware_function(operand, card.functions[0]);

	if (!status && !passthrough_is_vfio(card.functions[0]))
		return complain(
			"%s is still the host's (run 'vgpuctl passthrough %s')",
			card.functions[0], card.functions[0]);
	if (!status)
		passthrough_print(&card);
	return status;
}

static int passthrough_check(const char *address, bool force)
{
	if (pci_number(address, "sriov_numvfs"))
		return complain(
			"%s is in use by its virtual functions (run 'vgpuctl sriov %s 0' first)",
			address, address);
	if (!force && pci_number(address, "boot_vga") &&
	    !passthrough_is_vfio(address))
		return complain(
			"%s is the host's own display (add --force to do without that)",
			address);
	return hardware_refuse_in_use(address);
}

/* All of the card's functions, or none. */
static int passthrough_move(const struct card *card)
{
	bool moved[PASSTHROUGH_FUNCTIONS] = {};
	int status = EXIT_SUCCESS;

	for (size_t i = 0; !status && i < card->count; i++) {
		moved[i] = !passthrough_is_vfio(card->functions[i]);
		if (moved[i])
			status = passthrough_bind(card->functions[i], PCI_VFIO);
	}
	for (size_t i = 0; status && i < card->count; i++)
		if (moved[i])
			passthrough_bind(card->functions[i], "");
	return status;
}

int passthrough_command(const struct invocation *call)
{
	struct card card;
	int status = passthrough_find(call->operands[0], &card, true);

	status = status ?: hardware_need_root("change a driver");
	status = status ?: passthrough_load_vfio();
	if (status)
		return status;
	for (size_t i = 0; !status && i < card.count; i++)
		status =
			hardware_withdraw(call, "pci_address", card.functions[i]) ?:
				passthrough_check(card.functions[i],
						  call->force);
	status = status ?: passthrough_move(&card);
	if (!status)
		passthrough_print(&card);
	return hardware_rescan(call, status);
}

int passthrough_reclaim(const struct invocation *call)
{
	struct card card;
	int status = passthrough_find(call->operands[0], &card, false);

	if (!status && !passthrough_is_vfio(card.address))
		return complain("%s is not passed through", card.address);
	status = status ?: hardware_need_root("change a driver");
	status = status ?: hardware_refuse_in_use(card.address);
	if (status)
		return status;
	for (size_t i = 0; i < card.count; i++)
		if (passthrough_is_vfio(card.functions[i]))
			status = passthrough_bind(card.functions[i], "") ?:
									   status;
	if (!status && !pci_has(card.address, "driver"))
		complain(
			"warning: no driver has taken %s (load the card's own)",
			card.address);
	return hardware_rescan(call, status);
}
