// SPDX-License-Identifier: GPL-2.0
/* The driver for a vGPU's PCI function, in a guest. */
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "nvidia/nvidia.h"

#define DEVICES_MAX 256

static struct class device_class = {
	.name = "vgpu_guest",
};

static dev_t first_devt;
static DEFINE_IDA(minors);

static void vgpu_pci_reset_prepare(struct pci_dev *pdev)
{
	vgpu_device_go_offline(pci_get_drvdata(pdev), VGPU_CHANNEL_RESET);
}

static void vgpu_pci_reset_done(struct pci_dev *pdev)
{
	vgpu_device_go_online(pci_get_drvdata(pdev));
}

/* Where MTRRs make the range uncached, asking for write-back does not fail. */
static bool vgpu_pci_is_cached(const void *address)
{
#ifdef CONFIG_X86
	unsigned int level;
	pte_t *pte = lookup_address((unsigned long)address, &level);

	return pte && !(pte_flags(*pte) & (_PAGE_PCD | _PAGE_PWT));
#else
	return true;
#endif
}

static int vgpu_pci_map(struct vgpu_device *device, struct pci_dev *pdev)
{
	int err;

	device->aperture_bytes = pci_resource_len(pdev, VGPU_PCI_BAR_APERTURE);
	if (device->aperture_bytes < VGPU_PCI_SHARED_BYTES)
		return dev_err_probe(
			&pdev->dev, -ENOSPC,
			"the aperture has no address; restart the VM, or give its root ports pref64-reserve=16G\n");
	err = pcim_iomap_regions(pdev, BIT(VGPU_PCI_BAR_REGISTERS),
				 KBUILD_MODNAME);
	if (err)
		return err;
	device->registers = pcim_iomap_table(pdev)[VGPU_PCI_BAR_REGISTERS];
	device->aperture = pci_resource_start(pdev, VGPU_PCI_BAR_APERTURE);
	if (!devm_request_mem_region(&pdev->dev, device->aperture,
				     device->aperture_bytes, KBUILD_MODNAME))
		return -EBUSY;

	/* All of it, since users' mappings get the memory type reserved here. */
	device->shared = devm_memremap(&pdev->dev, device->aperture,
				       device->aperture_bytes, MEMREMAP_WB);
	if (IS_ERR(device->shared))
		return PTR_ERR(device->shared);
	if (!vgpu_pci_is_cached(device->shared))
		dev_warn(
			&pdev->dev,
			"the firmware left the aperture uncached, so copies will be very slow\n");
	return 0;
}

static void vgpu_pci_release(struct device *node)
{
	if (node->devt)
		ida_free(&minors, MINOR(node->devt));
	kvfree(container_of(node, struct vgpu_device, node));
}

static void vgpu_pci_put(void *device)
{
	put_device(&((struct vgpu_device *)device)->node);
}

/* The reference is dropped after everything else that is managed. */
static struct vgpu_device *vgpu_pci_alloc(struct pci_dev *pdev)
{
	struct vgpu_device *device = kvzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return NULL;
	init_rwsem(&device->lock);
	mutex_init(&device->info_pace.lock);
	mutex_init(&device->use_pace.lock);
	mutex_init(&device->open_lock);
	init_waitqueue_head(&device->interrupted);
	spin_lock_init(&device->clients_lock);
	cdev_init(&device->cdev, &vgpu_client_fops);
	device->cdev.owner = THIS_MODULE;
	device->offer_nvidia = vgpu_nodes_offer;
	device_initialize(&device->node);
	device->node.class = &device_class;
	device->node.parent = &pdev->dev;
	device->node.release = vgpu_pci_release;
	if (devm_add_action_or_reset(&pdev->dev, vgpu_pci_put, device))
		return NULL;
	return device;
}

static int vgpu_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct vgpu_device *device = vgpu_pci_alloc(pdev);
	int err, minor;

	if (!device)
		return -ENOMEM;
	pci_set_drvdata(pdev, device);
	minor = ida_alloc_max(&minors, DEVICES_MAX - 1, GFP_KERNEL);
	if (minor < 0)
		return minor;
	device->node.devt = first_devt + minor;

	err = pcim_enable_device(pdev);
	if (!err)
		err = vgpu_pci_map(device, pdev);
	if (err)
		return err;

	/* The device does no DMA, but an MSI-X message counts as such. */
	pci_set_master(pdev);
	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	err = devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0),
			       vgpu_device_interrupt, 0, KBUILD_MODNAME,
			       device);
	if (!err)
		err = vgpu_device_greet(device);
	return err ?: cdev_device_add(&device->cdev, &device->node);
}

static void vgpu_pci_remove(struct pci_dev *pdev)
{
	struct vgpu_device *device = pci_get_drvdata(pdev);

	vgpu_device_go_offline(device, VGPU_CHANNEL_DESTROYED);
	vgpu_nodes_withdraw(device);
	cdev_device_del(&device->cdev, &device->node);
}

/* The VMM resets its devices when the guest sleeps. */
static int vgpu_pci_suspend(struct device *dev)
{
	vgpu_pci_reset_prepare(to_pci_dev(dev));
	return 0;
}

static int vgpu_pci_resume(struct device *dev)
{
	vgpu_pci_reset_done(to_pci_dev(dev));
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(vgpu_pci_pm, vgpu_pci_suspend, vgpu_pci_resume);

static const struct pci_error_handlers vgpu_pci_errors = {
	.reset_prepare = vgpu_pci_reset_prepare,
	.reset_done = vgpu_pci_reset_done,
};

static const struct pci_device_id vgpu_pci_ids[] = {
	{ PCI_DEVICE(VGPU_PCI_VENDOR, VGPU_PCI_DEVICE) },
	{}
};
MODULE_DEVICE_TABLE(pci, vgpu_pci_ids);

static struct pci_driver vgpu_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = vgpu_pci_ids,
	.probe = vgpu_pci_probe,
	.remove = vgpu_pci_remove,
	.err_handler = &vgpu_pci_errors,
	.driver.pm = pm_sleep_ptr(&vgpu_pci_pm),
};

static int __init vgpu_guest_init(void)
{
	int err;

	err = alloc_chrdev_region(&first_devt, 0, DEVICES_MAX, KBUILD_MODNAME);
	if (err)
		return err;
	err = class_register(&device_class);
	if (err)
		goto err_region;
	err = misc_register(&vgpu_monitor);
	if (err)
		goto err_class;
	err = pci_register_driver(&vgpu_pci_driver);
	if (err)
		goto err_monitor;
	return 0;

err_monitor:
	misc_deregister(&vgpu_monitor);
err_class:
	class_unregister(&device_class);
err_region:
	unregister_chrdev_region(first_devt, DEVICES_MAX);
	return err;
}
module_init(vgpu_guest_init);

static void __exit vgpu_guest_exit(void)
{
	pci_unregister_driver(&vgpu_pci_driver);
	misc_deregister(&vgpu_monitor);
	class_unregister(&device_class);
	unregister_chrdev_region(first_devt, DEVICES_MAX);
	WARN(!ida_is_empty(&minors), "vgpu_guest: a device was not freed\n");
}
module_exit(vgpu_guest_exit);

MODULE_DESCRIPTION("Guest driver for vgpu's virtual GPUs");
MODULE_LICENSE("GPL");
