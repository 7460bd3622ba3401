// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/vgpuctl/hardware/pci.h"

#define PCI_CLASS_DISPLAY 0x03
#define PCI_CLASS_ACCELERATOR 0x12
#define PCI_CLASS_BRIDGE 0x0604

static char *pci_path(char path[PATH_MAX], const char *address,
		      const char *file)
{
	file_path(path, PCI_DEVICES "/%s/%s", address, file);
	return path;
}

bool pci_has(const char *address, const char *file)
{
	char path[PATH_MAX];

	return !access(pci_path(path, address, file), F_OK);
}

struct pci_text pci_read(const char *address, const char *file)
{
	char path[PATH_MAX];
	struct pci_text out;

	file_read_line(pci_path(path, address, file), out.text,
		       sizeof(out.text));
	return out;
}

struct pci_text pci_link(const char *address, const char *link)
{
	char path[PATH_MAX], target[PATH_MAX] = "";
	struct pci_text out = {};

	if (readlink(pci_path(path, address, link), target, PATH_MAX - 1) > 0)
		snprintf(out.text, sizeof(out.text), "%s", basename(target));
	return out;
}

unsigned long pci_number(const char *address, const char *file)
{
	return strtoul(pci_read(address, file).text, NULL, 0);
}

int pci_write(const char *address, const char *file, const char *text)
{
	char path[PATH_MAX];

	return file_poke(pci_path(path, address, file), text);
}

glob_t pci_glob(const char *address, const char *pattern)
{
	char path[PATH_MAX];
	glob_t found = {};

	glob(pci_path(path, address, pattern), GLOB_BRACE, NULL, &found);
	return found;
}

struct pci_text pci_virtual(const char *address, unsigned int index)
{
	char link[32];

	snprintf(link, sizeof(link), "virtfn%u", index);
	return pci_link(address, link);
}

bool pci_is_gpu(const char *address)
{
	unsigned long class = pci_number(address, "class") >> 16;

	return class == PCI_CLASS_DISPLAY || class == PCI_CLASS_ACCELERATOR;
}

bool pci_is_bridge(const char *address)
{
	return pci_number(address, "class") >> 8 == PCI_CLASS_BRIDGE;
}

/* A vendor's line is "10de  NAME", and its devices follow, each after a tab. */
static void pci_look_up(FILE *ids, unsigned long vendor, unsigned long device,
			struct pci_text *model)
{
	char line[512], ours[2][16];
	struct error maker = {};

	snprintf(ours[0], sizeof(ours[0]), "%04lx  ", vendor & 0xffff);
	snprintf(ours[1], sizeof(ours[1]), "\t%04lx  ", device & 0xffff);
	while (fgets(line, sizeof(line), ids)) {
		const char *wanted = ours[!!*maker.text];
		const char *name = line + strlen(wanted);

		line[strcspn(line, "\n")] = '\0';
		if (*maker.text && *line && !strchr("\t#", *line))
			return;
		if (strncmp(line, wanted, strlen(wanted)) != 0)
			continue;
		if (*maker.text) {
			snprintf(model->text, sizeof(model->text),
				 "%.100s %.150s", maker.text, name);
			return;
		}
		error_format(&maker, "%s", name);
	}
}

struct pci_text pci_model(const char *address)
{
	FILE *ids = fopen("/usr/share/misc/pci.ids", "re") ?:
			    fopen("/usr/share/hwdata/pci.ids", "re");
	unsigned long vendor = pci_number(address, "vendor");
	unsigned long device = pci_number(address, "device");
	struct pci_text model;

	snprintf(model.text, sizeof(model.text), "%04lx:%04lx", vendor, device);
	if (ids) {
		pci_look_up(ids, vendor, device, &model);
		fclose(ids);
	}
	return model;
}
