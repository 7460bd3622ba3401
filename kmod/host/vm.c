// SPDX-License-Identifier: GPL-2.0
#include <linux/anon_inodes.h>
#include <linux/completion.h>
#include <linux/file.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#include "activity.h"
#include "object.h"
#include "vm.h"
#include "window.h"

#define VM_SHARED_PAGES PFN_UP(VGPU_PCI_SHARED_BYTES)

/*
 * Jobs run outside the VMM's processor limits, since a kernel thread in its cgroup
 * would keep that from freezing. So they get a part of one processor.
 */
#define VM_JOB_PARTS 4
#define VM_JOB_BURST_NS (10ULL * NSEC_PER_SEC)

struct vm_client {
	struct vgpu_end end;
	struct vgpu_vm *vm;
	bool takes_kicks; /* under the vm's lock */
};

/*
 * It lives as long as @file, which takes the VFIO device's place in mappings of
 * the aperture. One that outlasts the device thus keeps only this vm's own
 * pages, and never shows the next user's windows.
 */
struct vgpu_vm {
	struct vgpu_instance *instance;
	struct vgpu_irq *irq;
	struct file *file;
	struct address_space bar;
	/* The guest can write all of it. The scratch page follows it. */
	struct vgpu_pci_shared *shared;
	spinlock_t lock; /* the one that @pci asks of its transport */
	struct vgpu_pci pci;
	struct workqueue_struct *queue;
	struct work_struct work; /* runs @pci's next job */
	u64 clock_ns; /* when the jobs so far are paid for */
	struct completion closing;
	struct mem_cgroup *memcg; /* the VMM's, which pays for windows */
	bool closed; /* it shows no window, and never will */
	atomic_t scratch_faults;
	struct vm_client clients[VGPU_CHANNELS_MAX];
};

#define client_of(pointer) container_of(pointer, struct vm_client, end)
#define vm_of(pointer, member) container_of(pointer, struct vgpu_vm, member)

static unsigned int vm_client_index(const struct vm_client *client)
{
	return client - client->vm->clients;
}

static void vm_set_state(struct vgpu_end *end, u32 state)
{
	struct vm_client *client = client_of(end);

	WRITE_ONCE(client->vm->shared->states[vm_client_index(client)],
		   cpu_to_le32(state));
}

static void vm_interrupt(struct vgpu_pci *pci)
{
	struct vgpu_vm *vm = vm_of(pci, pci);

	if (vgpu_irq_raise(vm->irq))
		atomic64_inc(&vm->instance->interrupts);
}

static void vm_signal(struct vgpu_end *end)
{
	struct vm_client *client = client_of(end);
	struct vgpu_vm *vm = client->vm;

	/* A guest that takes the bit must see what it stands for. */
	smp_mb__before_atomic();
	set_bit_le(vm_client_index(client), vm->shared->pending);
	vm_interrupt(&vm->pci);
}

static const struct vgpu_end_ops vm_end_ops = {
	.set_state = vm_set_state,
	.signal = vm_signal,
};

static int vm_describe(struct vgpu_pci *pci, struct vgpu_info *info,
		       void *capabilities)
{
	struct vgpu_instance *instance = vm_of(pci, pci)->instance;
	struct vgpu_parent *host = vgpu_instance_get_host(instance);

	vgpu_instance_describe(instance, info);
	/* It may have moved meanwhile. */
	info->capabilities_bytes = host->spec.capabilities_bytes;
	memcpy(capabilities, host->spec.capabilities, info->capabilities_bytes);
	put_device(&host->dev);
	return 0;
}

static int vm_get_busy(struct vgpu_pci *pci, u64 *ns)
{
	struct vgpu_usage usage;

	vgpu_scheduler_read_as_tenant(vm_of(pci, pci)->instance, &usage);
	*ns = usage.busy_ns;
	return 0;
}

static int vm_get_memory(struct vgpu_pci *pci, u32 index, u64 *bytes)
{
	struct vgpu_vm *vm = vm_of(pci, pci);

	mutex_lock(&vm->instance->lock);
	*bytes = vgpu_activity_bytes_locked(vm->clients[index].end.channel);
	mutex_unlock(&vm->instance->lock);
	return 0;
}

/* Only this vm frees its channels' windows, so they need no lock here. */
static void vm_show_window(struct vm_client *client, u32 id,
			   struct vgpu_pci_place *place)
{
	struct vgpu_extent *extent = xa_load(&client->end.channel->windows, id);
	struct vgpu_vm *vm = client->vm;

	vgpu_aperture_show(&vm->instance->aperture, extent, &vm->bar);
	place->window = id;
	place->offset = vgpu_extent_offset(extent);
	place->bytes = vgpu_extent_bytes(extent);
}

static void vm_take_kicks(struct vm_client *client, bool takes)
{
	spin_lock(&client->vm->lock);
	client->takes_kicks = takes;
	spin_unlock(&client->vm->lock);
}

static int vm_open_channel(struct vgpu_pci *pci, u32 index,
			   struct vgpu_pci_place *rings)
{
	struct vm_client *client = &vm_of(pci, pci)->clients[index];
	int err = vgpu_channel_open(client->vm->instance, &client->end);

	if (err)
		return err;
	vm_show_window(client, VGPU_WINDOW_RINGS, rings);
	vm_take_kicks(client, true);
	return 0;
}

static void vm_close_channel(struct vgpu_pci *pci, u32 index,
			     enum vgpu_channel_state why)
{
	struct vm_client *client = &vm_of(pci, pci)->clients[index];

	vm_take_kicks(client, false);
	vgpu_channel_leave(&client->end, why);
}

static int vm_alloc_window(struct vgpu_pci *pci, u32 index, u64 bytes, u64 key,
			   struct vgpu_pci_place *place)
{
	struct vm_client *client = &vm_of(pci, pci)->clients[index];
	int id;

	bytes = PAGE_ALIGN(bytes);
	if (key)
		id = vgpu_window_share(&client->end, bytes, key, &place->flags);
	else
		id = vgpu_window_alloc(client->end.channel, bytes);
	if (id < 0)
		return id;
	vm_show_window(client, id, place);
	return 0;
}

static int vm_free_window(struct vgpu_pci *pci, u32 index, u32 id)
{
	return vgpu_window_free(&vm_of(pci, pci)->clients[index].end, id);
}

static void vm_wipe_scratch(struct vgpu_pci *pci)
{
	memset((char *)pci->shared + PFN_PHYS(VM_SHARED_PAGES), 0, PAGE_SIZE);
}

static void vm_kick_locked(struct vgpu_pci *pci, u32 index)
{
	struct vgpu_vm *vm = vm_of(pci, pci);
	struct vm_client *client =
		&vm->clients[array_index_nospec(index, VGPU_CHANNELS_MAX)];

	lockdep_assert_held(&vm->lock);
	if (client->takes_kicks)
		vgpu_channel_kick(&client->end);
}

static const struct vgpu_pci_ops vm_pci_ops = {
	.describe = vm_describe,
	.get_busy = vm_get_busy,
	.get_memory = vm_get_memory,
	.open = vm_open_channel,
	.close = vm_close_channel,
	.alloc = vm_alloc_window,
	.free = vm_free_window,
	.wipe = vm_wipe_scratch,
	.interrupt = vm_interrupt,
	.kick_locked = vm_kick_locked,
};

static void vm_rest(struct vgpu_vm *vm, u64 ns)
{
	if (ns)
		wait_for_completion_interruptible_timeout(
			&vm->closing, nsecs_to_jiffies(ns) + 1);
}

static void vm_run_job(struct work_struct *work)
{
	struct vgpu_vm *vm = vm_of(work, work);
	u64 covered = ktime_get_ns() + VM_JOB_PARTS * VM_JOB_BURST_NS, start;
	struct mem_cgroup *before;
	struct vgpu_pci_job job;

	/* A command may also take the device's lock. */
	vm_rest(vm, max(vm->clock_ns, covered) - covered);
	vm_rest(vm, vgpu_scheduler_ration_wait(vm->instance));
	start = ktime_get_ns();
	before = set_active_memcg(vm->memcg);

	spin_lock(&vm->lock);
	job = vgpu_pci_begin_job_locked(&vm->pci);
	spin_unlock(&vm->lock);

	vgpu_pci_run_job(&vm->pci, &job);

	spin_lock(&vm->lock);
	vgpu_pci_end_job_locked(&vm->pci);
	spin_unlock(&vm->lock);

	set_active_memcg(before);
	vm->clock_ns = max(vm->clock_ns, start) +
		       VM_JOB_PARTS * (ktime_get_ns() - start);
}

static void vm_do_duty(struct vgpu_vm *vm, enum vgpu_pci_duty duty)
{
	if (duty != VGPU_PCI_DUTY_NONE)
		queue_work(vm->queue, &vm->work);
	if (duty == VGPU_PCI_DUTY_FINISH)
		flush_work(&vm->work);
}

void vgpu_vm_reset(struct vgpu_vm *vm)
{
	spin_lock(&vm->lock);
	vgpu_pci_reset_locked(&vm->pci);
	spin_unlock(&vm->lock);
	vm_do_duty(vm, VGPU_PCI_DUTY_FINISH);
}

const struct vgpu_pci *vgpu_vm_pci(const struct vgpu_vm *vm)
{
	return &vm->pci;
}

void vgpu_vm_read(struct vgpu_vm *vm, u32 region, u32 offset, u8 *data,
		  u32 bytes)
{
	spin_lock(&vm->lock);
	vgpu_pci_read_locked(&vm->pci, region, offset, data, bytes);
	spin_unlock(&vm->lock);
}

void vgpu_vm_write(struct vgpu_vm *vm, u32 region, u32 offset, const u8 *data,
		   u32 bytes)
{
	enum vgpu_pci_duty duty;

	spin_lock(&vm->lock);
	duty = vgpu_pci_write_locked(&vm->pci, region, offset, data, bytes);
	spin_unlock(&vm->lock);
	vm_do_duty(vm, duty);
}

static struct page *vm_own_page(struct vgpu_vm *vm, pgoff_t index)
{
	return vmalloc_to_page((char *)vm->shared + (index << PAGE_SHIFT));
}

/* Never NULL: a page of a BAR that cannot be faulted in stops the VM. */
static struct page *vm_page_locked(struct vgpu_vm *vm, pgoff_t index)
{
	if (index < VM_SHARED_PAGES)
		return vm_own_page(vm, index);
	return vgpu_aperture_page_locked(&vm->instance->aperture, &vm->bar, index) ?:
		       vm_own_page(vm, VM_SHARED_PAGES);
}

struct page *vgpu_vm_get_page(struct vgpu_vm *vm, pgoff_t index)
{
	struct page *page;

	down_read(&vm->instance->aperture.lock);
	page = vm_page_locked(vm, index);
	get_page(page);
	up_read(&vm->instance->aperture.lock);
	return page;
}

/*
 * Each mapping of the scratch page counts in its 32-bit reference count, and
 * the aperture can be mapped any number of times.
 */
static void vm_bound_scratch(struct vgpu_vm *vm)
{
	unsigned int faults = atomic_inc_return(&vm->scratch_faults);

	if (!(faults % PFN_DOWN(VGPU_APERTURE_MIN)))
		unmap_mapping_range(&vm->bar, 0, 0, true);
}

static vm_fault_t vm_fault(struct vm_fault *vmf)
{
	struct vgpu_vm *vm = vmf->vma->vm_file->private_data;
	struct vgpu_aperture *aperture = &vm->instance->aperture;
	vm_fault_t result;
	struct page *page;

	/* A mapping that outlasts the device must not hold up the next user. */
	if (READ_ONCE(vm->closed)) {
		vm_bound_scratch(vm);
		page = vm_own_page(vm,
				   min_t(pgoff_t, vmf->pgoff, VM_SHARED_PAGES));
		return vmf_insert_page(vmf->vma, vmf->address, page);
	}

	/* Inserted under the lock, or it could slip in behind an unmap. */
	down_read(&aperture->lock);
	page = vm_page_locked(vm, vmf->pgoff);
	if (page == vm_own_page(vm, VM_SHARED_PAGES))
		vm_bound_scratch(vm);
	result = vmf_insert_page(vmf->vma, vmf->address, page);
	up_read(&aperture->lock);
	return result;
}

static const struct vm_operations_struct vm_bar_ops = {
	.fault = vm_fault,
};

/*
 * Real pages, not a PFN map: KVM then lets the guest cache them, and whoever pins
 * one holds a reference. A pin does not follow later windows.
 */
void vgpu_vm_mmap(struct vgpu_vm *vm, struct vm_area_struct *vma)
{
	vma_set_file(vma, vm->file);
	vm_flags_set(vma,
		     VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTCOPY | VM_DONTDUMP);
	vma->vm_ops = &vm_bar_ops;
}

static int vm_release(struct inode *inode, struct file *file)
{
	struct vgpu_vm *vm = file->private_data;

	vgpu_instance_put(vm->instance);
	vfree(vm->shared);
	vgpu_object_free(vm);
	return 0;
}

static const struct file_operations vm_fops = {
	.owner = THIS_MODULE,
	.release = vm_release,
};

struct vgpu_vm *vgpu_vm_open(struct vgpu_instance *instance,
			     struct vgpu_irq *irq)
{
	struct vgpu_vm *vm = vgpu_object_alloc(sizeof(*vm));
	struct vgpu_limits limits;
	int err = -ENOMEM;
	unsigned int i;

	if (!vm)
		return ERR_PTR(-ENOMEM);
	vm->shared = __vmalloc((VM_SHARED_PAGES + 1) * PAGE_SIZE,
			       GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!vm->shared)
		goto err_free;
	vm->queue = alloc_workqueue("vgpu-vm", WQ_UNBOUND, 1);
	if (!vm->queue)
		goto err_shared;
	vm->file = anon_inode_getfile("[vgpu-aperture]", &vm_fops, vm, O_RDWR);
	if (IS_ERR(vm->file)) {
		err = PTR_ERR(vm->file);
		goto err_queue;
	}
	vgpu_mapping_init(&vm->bar, vm->file);
	vm->instance = vgpu_instance_get(instance);
	vm->irq = irq;
	vm->memcg = get_mem_cgroup_from_mm(current->mm);
	spin_lock_init(&vm->lock);
	init_completion(&vm->closing);
	INIT_WORK(&vm->work, vm_run_job);
	vgpu_scheduler_read(instance, &limits, NULL);
	vgpu_pci_init(&vm->pci, &vm_pci_ops, vm->shared,
		      vgpu_aperture_bytes(limits.memory_bytes));
	vgpu_aperture_set_end(&instance->aperture, vm->pci.aperture_bytes);
	for (i = 0; i < VGPU_CHANNELS_MAX; i++) {
		vm->clients[i].end.ops = &vm_end_ops;
		vm->clients[i].vm = vm;
	}
	return vm;

err_queue:
	destroy_workqueue(vm->queue);
err_shared:
	vfree(vm->shared);
err_free:
	vgpu_object_free(vm);
	return ERR_PTR(err);
}

void vgpu_vm_close(struct vgpu_vm *vm)
{
	complete_all(&vm->closing);
	cancel_work_sync(&vm->work);
	destroy_workqueue(vm->queue);
	mem_cgroup_put(vm->memcg);
	vgpu_pci_close_channels(&vm->pci, VGPU_CHANNEL_CLIENT_GONE);
	vgpu_aperture_set_end(&vm->instance->aperture, VGPU_APERTURE_MAX);
	/* The closer waits for faults that are under way, not the next user. */
	down_write(&vm->instance->aperture.lock);
	WRITE_ONCE(vm->closed, true);
	up_write(&vm->instance->aperture.lock);
	fput(vm->file);
}
