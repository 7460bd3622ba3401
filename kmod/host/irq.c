// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "irq.h"

void vgpu_irq_init(struct vgpu_irq *irq)
{
	spin_lock_init(&irq->lock);
}

int vgpu_irq_set_trigger(struct vgpu_irq *irq, int fd)
{
	struct eventfd_ctx *trigger = fd < 0 ? NULL : eventfd_ctx_fdget(fd);

	if (IS_ERR(trigger))
		return PTR_ERR(trigger);
	spin_lock(&irq->lock);
	swap(irq->trigger, trigger);
	spin_unlock(&irq->lock);
	if (trigger)
		eventfd_ctx_put(trigger);
	return 0;
}

bool vgpu_irq_raise(struct vgpu_irq *irq)
{
	bool raised;

	spin_lock(&irq->lock);
	raised = irq->trigger;
	if (raised)
		eventfd_signal(irq->trigger);
	spin_unlock(&irq->lock);
	return raised;
}
