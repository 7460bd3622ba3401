/* SPDX-License-Identifier: GPL-2.0 */
/* The emulated PCI configuration space. */
#ifndef VGPU_CONFIG_H
#define VGPU_CONFIG_H

#include <linux/pci_regs.h>
#include <linux/types.h>

/* The extended space beyond it reads as zero. */
struct vgpu_config {
	u8 bytes[PCI_CFG_SPACE_SIZE];
	u8 writable[PCI_CFG_SPACE_SIZE];
};

void vgpu_config_reset(struct vgpu_config *config);
u8 vgpu_config_read(const struct vgpu_config *config, unsigned int offset);
/* Returns true if the write asks for a function-level reset. */
bool vgpu_config_write(struct vgpu_config *config, unsigned int offset,
		       u8 value);

#endif
