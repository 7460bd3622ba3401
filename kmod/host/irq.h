/* SPDX-License-Identifier: GPL-2.0 */
/* One interrupt of a VFIO device, delivered through an eventfd. */
#ifndef VGPU_IRQ_H
#define VGPU_IRQ_H

#include <linux/spinlock.h>

struct eventfd_ctx;

struct vgpu_irq {
	spinlock_t lock; /* keeps the trigger while it is signalled */
	struct eventfd_ctx *trigger;
};

void vgpu_irq_init(struct vgpu_irq *irq);
/* A negative @fd takes the trigger away, and cannot fail. */
int vgpu_irq_set_trigger(struct vgpu_irq *irq, int fd);
/* Returns false if there is no trigger. */
bool vgpu_irq_raise(struct vgpu_irq *irq);

#endif
