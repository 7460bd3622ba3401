/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device of uapi/vgpu_pci.h, for one opening of a VFIO device: its
 * registers, its aperture and its interrupt. The caller serialises resets and
 * writes to registers.
 */
#ifndef VGPU_VM_H
#define VGPU_VM_H

#include "instance.h"
#include "irq.h"

struct vgpu_vm;

/* @irq is not used after vgpu_vm_close(). */
struct vgpu_vm *vgpu_vm_open(struct vgpu_instance *instance,
			     struct vgpu_irq *irq);
void vgpu_vm_close(struct vgpu_vm *vm);
void vgpu_vm_reset(struct vgpu_vm *vm);

u32 vgpu_vm_read_register(unsigned int offset);
void vgpu_vm_write_register(struct vgpu_vm *vm, unsigned int offset, u32 value);

/* Returns a reference to the page that the aperture shows at @index. */
struct page *vgpu_vm_get_page(struct vgpu_vm *vm, pgoff_t index);
/* @vma lies within the aperture, and its offset counts from there. */
void vgpu_vm_mmap(struct vgpu_vm *vm, struct vm_area_struct *vma);

#endif
