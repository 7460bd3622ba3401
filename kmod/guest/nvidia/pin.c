// SPDX-License-Identifier: GPL-2.0
/*
 * The card reaches no RAM of the guest's, so memory that a program pins becomes a
 * window. The old pages are held, the window is mapped over them, and only then are
 * they copied, while faults wait. So no other thread's write is lost.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/mman.h>
#include <linux/slab.h>

#include "nvidia.h"

/* A stretch of one VMA, and where its contents stay once that has been replaced. */
struct pin_source {
	unsigned long address, bytes;
	struct page **pages; /* private memory */
	struct file *file; /* shared memory that nobody else has, or events */
	bool is_events; /* all of a file of CUDA's events, and of its VMA */
	struct vgpu_loan *loan; /* what is a window already */
	loff_t offset; /* in the file, or in the loan's window */
};

/* Nothing else has this name, and each of its VMAs holds the file. */
static bool pin_is_shared_with_nobody(struct file *file)
{
	struct dentry *dentry = file->f_path.dentry;
	bool is_named;

	spin_lock(&dentry->d_lock);
	is_named = !strcmp(dentry->d_name.name, "dev/zero");
	spin_unlock(&dentry->d_lock);
	return is_named && file_count(file) == 1;
}

/* Returns why the memory cannot be pinned, or NULL. */
static const char *pin_look_locked(struct vgpu_session *session,
				   struct pin_source *source)
{
	struct vm_area_struct *vma = vma_lookup(current->mm, source->address);
	const vm_flags_t plain = VM_READ | VM_WRITE;
	struct vgpu_mapping *mapping;

	if (!vma || (vma->vm_flags & (plain | VM_EXEC | VM_GROWSDOWN)) != plain)
		return "is no plain, writable data";
	source->bytes = min(source->bytes, vma->vm_end - source->address);
	if (!(vma->vm_flags & VM_SHARED))
		return NULL;
	mapping = vgpu_mapping_of(vma);
	if (mapping && mapping->session == session && mapping->loan) {
		source->loan = mapping->loan;
		source->offset = vgpu_mapping_offset(vma, source->address);
		vgpu_loan_get(source->loan);
		return NULL;
	}
	source->is_events = source->bytes == vma->vm_end - vma->vm_start &&
			    vma->vm_file && vgpu_share_is_possible(vma);
	if (!source->is_events &&
	    (!vma->vm_file || !pin_is_shared_with_nobody(vma->vm_file)))
		return "may be shared with another process";
	source->file = get_file(vma->vm_file);
	source->offset = PFN_PHYS(linear_page_index(vma, source->address));
	return NULL;
}

static int pin_refuse(struct vgpu_session *session, const char *why)
{
	dev_warn_ratelimited(&session->stream.client->device->node,
			     "process %d: cannot pin memory that %s\n",
			     session->pid, why);
	return -EINVAL;
}

static int pin_look(struct vgpu_session *session, struct pin_source *source)
{
	const char *why;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	why = pin_look_locked(session, source);
	mmap_read_unlock(current->mm);
	return why ? pin_refuse(session, why) : 0;
}

/* Another driver, or io_uring, would go on using the old pages. */
static bool pin_is_pinned_by_others(const struct pin_source *source)
{
	bool is_pinned = false;
	struct page *page;
	unsigned long at;

	for (at = 0; !is_pinned && at < source->bytes; at += PAGE_SIZE) {
		if (get_user_pages_fast(source->address + at, 1, FOLL_WRITE,
					&page) != 1)
			break;
		is_pinned = folio_maybe_dma_pinned(page_folio(page));
		put_page(page);
		cond_resched();
	}
	return is_pinned;
}

static int pin_hold_pages(struct pin_source *source)
{
	int held, count = PFN_DOWN(source->bytes);
	struct page **pages =
		kvmalloc_array(count, sizeof(*pages), GFP_KERNEL_ACCOUNT);

	if (!pages)
		return -ENOMEM;
	held = pin_user_pages_fast(source->address, count, FOLL_WRITE, pages);
	if (held == count) {
		source->pages = pages;
		return 0;
	}
	unpin_user_pages(pages, max(held, 0));
	kvfree(pages);
	return -EFAULT;
}

static void pin_let_go(struct pin_source *source)
{
	if (source->pages)
		unpin_user_pages(source->pages, PFN_DOWN(source->bytes));
	kvfree(source->pages);
	if (source->file)
		fput(source->file);
	if (source->loan)
		vgpu_loan_put(source->loan);
}

/* A hole in a file reads as zeroes, and takes none of the guest's memory. */
static int pin_copy(void *to, u64 done, size_t bytes, void *data)
{
	const struct pin_source *source = data;
	loff_t offset = source->offset + done;
	size_t at;

	if (source->file)
		return kernel_read(source->file, to, bytes, &offset) == bytes ?
			       0 :
			       -EIO;
	for (at = 0; at < bytes; at += PAGE_SIZE)
		memcpy_from_page(to + at, source->pages[PFN_DOWN(done + at)], 0,
				 PAGE_SIZE);
	return 0;
}

static int pin_refuse_events(struct vgpu_session *session, int err)
{
	const char *why = "holds events, for which the vGPU has no window left";

	if (err == -EINTR)
		return err;
	if (err == -EOPNOTSUPP)
		why = "holds events, since the host's device is older than 1.4; upgrade vgpu there";
	else if (err == -EFBIG)
		why = "holds events, since their file is larger than 16 MiB";
	else if (err == -EINVAL)
		why = "holds events, since their file has changed after its first pin";
	else if (err != -ENOSPC && err != -ENOMEM)
		why = "holds events, since their window was lost, as in a reset";
	return pin_refuse(session, why);
}

/* The process can write to the file no more. If it is refused, it has that again. */
static int pin_check_events(struct vgpu_session *session,
			    const struct pin_source *source,
			    struct vgpu_share *share)
{
	int err = vgpu_share_check(share, source->file, source->bytes);

	if (!err)
		return 0;
	if (IS_ERR_VALUE(vm_mmap(source->file, source->address, source->bytes,
				 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				 0)))
		pin_refuse(session, "holds events, nor map their file again");
	return pin_refuse_events(session, err);
}

static int pin_move(struct vgpu_session *session, struct pin_source *source,
		    struct vgpu_loan *loan, u64 offset)
{
	struct vgpu_mapping *mapping;
	unsigned long address;
	struct file *file;
	int err = 0;

	if (source->is_events && !loan->share)
		return pin_refuse(session, "holds more than a file of events");
	if (source->loan ||
	    ((!source->file || loan->share) && pin_is_pinned_by_others(source)))
		return pin_refuse(session, "overlaps other pinned memory");
	if (!source->file)
		err = pin_hold_pages(source);
	if (err)
		return err;
	file = vgpu_mapping_create(session, loan, offset, source->bytes);
	if (IS_ERR(file))
		return PTR_ERR(file);
	mapping = file->private_data;
	mapping->is_pinned = true;
	mapping->was_private = !source->file;
	if (mapping->was_private)
		WRITE_ONCE(session->has_pinned_private, true);
	address = vm_mmap(file, source->address, source->bytes,
			  PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			  PFN_PHYS(mapping->first));
	if (IS_ERR_VALUE(address))
		err = (int)address;
	else if (loan->share)
		err = pin_check_events(session, source, loan->share);
	else
		err = vgpu_loan_visit(loan, offset, source->bytes, pin_copy,
				      source);
	complete_all(&mapping->filled);
	fput(file);
	return err;
}

static struct wire_offer pin_anew(struct vgpu_session *session,
				  struct wire_range range)
{
	struct vgpu_loan *loan = vgpu_loan_new(&session->loans, range.bytes);
	struct wire_offer offer = { .is_lacking = true };
	u64 done = 0;
	int err = 0;

	if (!loan)
		return offer;
	while (!err && done < range.bytes) {
		struct pin_source source = { range.address + done,
					     range.bytes - done };

		err = pin_look(session, &source);
		if (!err)
			err = pin_move(session, &source, loan,
				       loan->offset + done);
		done += source.bytes;
		pin_let_go(&source);
	}
	/* After a failure, a part may have to be turned back. */
	if (err)
		WRITE_ONCE(session->loans.has_news, true);
	else
		offer = vgpu_loan_offer(loan, loan->offset, range.bytes);
	vgpu_loan_put(loan);
	return offer;
}

static struct wire_offer pin_events(struct vgpu_session *session,
				    struct pin_source *source)
{
	struct vgpu_loan *loan =
		vgpu_loan_share(&session->loans, source->file, source->bytes);
	struct wire_offer offer = { .is_lacking = true };

	if (IS_ERR(loan)) {
		pin_refuse_events(session, PTR_ERR(loan));
		return offer;
	}
	if (!pin_move(session, source, loan, 0))
		offer = vgpu_loan_offer(loan, 0, source->bytes);
	vgpu_loan_put(loan);
	return offer;
}

struct wire_offer vgpu_pin(struct vgpu_session *session,
			   struct wire_range range)
{
	struct pin_source first = { range.address, range.bytes };
	struct wire_offer offer = { .is_lacking = true };

	if (!PAGE_ALIGNED(range.address) ||
	    mutex_lock_killable(&session->pin_lock))
		return offer;
	if (!pin_look(session, &first)) {
		bool is_window = first.loan && first.bytes == range.bytes;
		bool is_events = first.is_events && first.bytes == range.bytes;

		if (is_window)
			offer = vgpu_loan_offer(first.loan, first.offset,
						range.bytes);
		else if (is_events)
			offer = pin_events(session, &first);
		pin_let_go(&first);
		if (!is_window && !is_events)
			offer = pin_anew(session, range);
	}
	mutex_unlock(&session->pin_lock);
	return offer;
}
