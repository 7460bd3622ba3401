// SPDX-License-Identifier: GPL-2.0
/* A channel has few windows, so each is divided among many loans. */
#include <linux/slab.h>

#include "nvidia.h"

/* New windows grow with the sum of the others, within these. */
#define LOAN_WINDOW_MIN SZ_4M
#define LOAN_WINDOW_STEP SZ_64M
/* For so much, the device's lock is held. */
#define LOAN_VISIT_STEP SZ_2M

struct loan_window {
	struct list_head link, loans;
	u32 id;
	u64 bytes;
	u64 untouched; /* from here on it is as the host made it */
	struct vgpu_share *share; /* a file's window has only one loan, ever */
};

static int loans_tell(struct vgpu_loans *loans, u32 opcode, u32 id)
{
	struct wire_request request = { WIRE_HEADER(opcode, request),
					.subject = id };

	return vgpu_stream_ask(loans->stream, &request, NULL);
}

/* Making a window is slow, so one of the smallest stays. */
static struct loan_window *loans_take_idle(struct vgpu_loans *loans)
{
	struct loan_window *window, *idle = NULL;
	u64 idle_bytes = 0;

	spin_lock(&loans->lock);
	list_for_each_entry(window, &loans->windows, link) {
		if (list_empty(&window->loans))
			idle_bytes += window->bytes;
		if (idle_bytes > LOAN_WINDOW_MIN ||
		    (window->share && list_empty(&window->loans))) {
			idle = window;
			list_del(&idle->link);
			break;
		}
	}
	spin_unlock(&loans->lock);
	return idle;
}

/* The worker may still use the window if the caller was killed before its answer. */
static void loans_free_window(struct vgpu_loans *loans, u32 id,
			      struct vgpu_share *share)
{
	if (share)
		vgpu_share_leave(share, loans->stream->client);
	if (!fatal_signal_pending(current))
		vgpu_client_window(loans->stream->client, VGPU_IOC_WINDOW_FREE,
				   &(struct vgpu_window){ .id = id }, 0);
}

static void loans_trim(struct vgpu_loans *loans)
{
	struct loan_window *window;

	if (mutex_lock_killable(&loans->trim_lock))
		return;
	while ((window = loans_take_idle(loans))) {
		loans_tell(loans, WIRE_DETACH_WINDOW, window->id);
		loans_free_window(loans, window->id, window->share);
		kfree(window);
	}
	mutex_unlock(&loans->trim_lock);
}

static void loans_trim_later(struct work_struct *work)
{
	loans_trim(container_of(work, struct vgpu_loans, trim_work));
}

void vgpu_loans_init(struct vgpu_loans *loans, struct vgpu_stream *stream)
{
	loans->stream = stream;
	spin_lock_init(&loans->lock);
	INIT_LIST_HEAD(&loans->windows);
	mutex_init(&loans->trim_lock);
	INIT_WORK(&loans->trim_work, loans_trim_later);
}

/* The windows themselves go with the channel. */
void vgpu_loans_uninit(struct vgpu_loans *loans)
{
	struct loan_window *window, *ahead;
	struct vgpu_loan *loan, *next;

	cancel_work_sync(&loans->trim_work);
	list_for_each_entry_safe(window, ahead, &loans->windows, link) {
		list_for_each_entry_safe(loan, next, &window->loans, link)
			kfree(loan);
		if (window->share)
			vgpu_share_leave(window->share, loans->stream->client);
		kfree(window);
	}
}

static struct loan_window *loans_make_window(struct vgpu_loans *loans,
					     u64 bytes)
{
	struct loan_window *window =
		kzalloc(sizeof(*window), GFP_KERNEL_ACCOUNT);
	struct vgpu_client *client = loans->stream->client;
	struct vgpu_window request = { .bytes = bytes };

	if (!window ||
	    vgpu_client_window(client, VGPU_IOC_WINDOW_ALLOC, &request, 0))
		goto err_free;
	if (loans_tell(loans, WIRE_ATTACH_WINDOW, request.id))
		goto err_window;
	INIT_LIST_HEAD(&window->loans);
	window->id = request.id;
	window->bytes = bytes;
	return window;

err_window:
	loans_free_window(loans, request.id, NULL);
err_free:
	kfree(window);
	return NULL;
}

/* Sets *@dirty to how much of the loan an earlier one has had. */
static bool loan_place_locked(struct vgpu_loan *loan,
			      struct loan_window *window, u64 *dirty)
{
	struct vgpu_loan *next;
	u64 start = 0;

	/* A small loan would keep a large window from going. */
	if (window->bytes > LOAN_WINDOW_STEP && loan->bytes < window->bytes / 8)
		return false;
	list_for_each_entry(next, &window->loans, link) {
		if (next->offset - start >= loan->bytes)
			break;
		start = next->offset + next->bytes;
	}
	if (loan->bytes > window->bytes - start)
		return false;
	list_add_tail(&loan->link, &next->link);
	loan->window = window->id;
	loan->offset = start;
	*dirty = min(window->untouched - start, loan->bytes);
	window->untouched = max(window->untouched, start + loan->bytes);
	return true;
}

static bool loan_place(struct vgpu_loan *loan, u64 *dirty)
{
	struct vgpu_loans *loans = loan->loans;
	struct loan_window *window;
	u64 bytes = 0;

	spin_lock(&loans->lock);
	list_for_each_entry(window, &loans->windows, link) {
		if (!window->share && loan_place_locked(loan, window, dirty))
			goto out;
		bytes += window->bytes;
	}
	spin_unlock(&loans->lock);

	loans_trim(loans);
	bytes = clamp_t(u64, bytes, LOAN_WINDOW_MIN, LOAN_WINDOW_STEP);
	window = bytes > loan->bytes ? loans_make_window(loans, bytes) : NULL;
	window = window ?: loans_make_window(loans, loan->bytes);
	if (!window)
		return false;
	spin_lock(&loans->lock);
	list_add_tail(&window->link, &loans->windows);
	loan_place_locked(loan, window, dirty);
out:
	spin_unlock(&loans->lock);
	return true;
}

static int loan_zero(void *to, u64 done, size_t bytes, void *unused)
{
	memset(to, 0, bytes);
	return 0;
}

struct vgpu_loan *vgpu_loan_new(struct vgpu_loans *loans, u64 bytes)
{
	struct vgpu_loan *loan;
	u64 dirty;

	if (!bytes || !PAGE_ALIGNED(bytes) || bytes > VGPU_APERTURE_MAX)
		return NULL;
	loan = kmalloc(sizeof(*loan), GFP_KERNEL_ACCOUNT);
	if (!loan)
		return NULL;
	*loan = (struct vgpu_loan){ .loans = loans,
				    .bytes = bytes,
				    .users = 1 };
	if (!loan_place(loan, &dirty)) {
		kfree(loan);
		return NULL;
	}
	if (!vgpu_loan_visit(loan, loan->offset, dirty, loan_zero, NULL))
		return loan;
	vgpu_loan_put(loan);
	return NULL;
}

struct vgpu_loan *vgpu_loan_share(struct vgpu_loans *loans, struct file *file,
				  u64 bytes)
{
	struct loan_window *window =
		kzalloc(sizeof(*window), GFP_KERNEL_ACCOUNT);
	struct vgpu_loan *loan = kmalloc(sizeof(*loan), GFP_KERNEL_ACCOUNT);
	struct vgpu_window request = { .bytes = bytes };
	struct vgpu_share *share = ERR_PTR(-ENOMEM);

	loans_trim(loans);
	if (window && loan)
		share = vgpu_share_join(loans->stream->client, file, &request);
	if (!IS_ERR(share) &&
	    loans_tell(loans, WIRE_ATTACH_WINDOW, request.id)) {
		loans_free_window(loans, request.id, share);
		share = ERR_PTR(-EIO);
	}
	if (IS_ERR(share)) {
		kfree(window);
		kfree(loan);
		return ERR_CAST(share);
	}
	*window = (struct loan_window){ .id = request.id, .share = share };
	*loan = (struct vgpu_loan){ .loans = loans,
				    .share = share,
				    .window = request.id,
				    .bytes = bytes,
				    .users = 1 };
	INIT_LIST_HEAD(&window->loans);
	list_add(&loan->link, &window->loans);
	spin_lock(&loans->lock);
	list_add_tail(&window->link, &loans->windows);
	spin_unlock(&loans->lock);
	return loan;
}

static struct vgpu_loan *loans_find_locked(struct vgpu_loans *loans, u64 id,
					   u64 offset, u64 bytes)
{
	struct loan_window *window;
	struct vgpu_loan *loan;

	list_for_each_entry(window, &loans->windows, link) {
		if (window->id != id)
			continue;
		list_for_each_entry(loan, &window->loans, link)
			if (bytes <= loan->bytes &&
			    offset - loan->offset <= loan->bytes - bytes)
				return loan;
	}
	return NULL;
}

struct vgpu_loan *vgpu_loan_find(struct vgpu_loans *loans, u64 window,
				 u64 offset, u64 bytes)
{
	struct vgpu_loan *loan;

	spin_lock(&loans->lock);
	loan = loans_find_locked(loans, window, offset, bytes);
	if (loan)
		loan->users++;
	spin_unlock(&loans->lock);
	return loan;
}

void vgpu_loan_get(struct vgpu_loan *loan)
{
	spin_lock(&loan->loans->lock);
	loan->users++;
	spin_unlock(&loan->loans->lock);
}

static void loan_review_locked(struct vgpu_loan *loan)
{
	if (loan->users || loan->offers)
		return;
	/* Its window is now idle. The work waits for replies, so it has another queue. */
	if (list_is_singular(&loan->link))
		queue_work(system_long_wq, &loan->loans->trim_work);
	list_del(&loan->link);
	kfree(loan);
}

void vgpu_loan_put(struct vgpu_loan *loan)
{
	struct vgpu_loans *loans = loan->loans;

	spin_lock(&loans->lock);
	loan->users--;
	loan_review_locked(loan);
	spin_unlock(&loans->lock);
}

struct wire_offer vgpu_loan_offer(struct vgpu_loan *loan, u64 offset, u64 bytes)
{
	spin_lock(&loan->loans->lock);
	loan->offers++;
	spin_unlock(&loan->loans->lock);
	return (struct wire_offer){ false, loan->window, offset, bytes };
}

void vgpu_loans_take_back(struct vgpu_loans *loans, u32 window, u64 offset)
{
	struct vgpu_loan *loan;

	spin_lock(&loans->lock);
	loan = loans_find_locked(loans, window, offset, 1);
	if (loan && loan->offers) {
		if (!--loan->offers)
			WRITE_ONCE(loans->has_news, true);
		loan_review_locked(loan);
	}
	spin_unlock(&loans->lock);
}

int vgpu_loan_visit(struct vgpu_loan *loan, u64 offset, u64 bytes,
		    int (*visit)(void *part, u64 done, size_t bytes,
				 void *data),
		    void *data)
{
	struct vgpu_client *client = loan->loans->stream->client;
	int err = 0;
	u64 done;

	for (done = 0; !err && done < bytes; done += LOAN_VISIT_STEP) {
		size_t step = min_t(u64, bytes - done, LOAN_VISIT_STEP);
		void *window;

		down_read(&client->device->lock);
		window = vgpu_client_address_locked(client, loan->window);
		err = window ? visit(window + offset + done, done, step, data) :
			       -ENODEV;
		up_read(&client->device->lock);
		cond_resched();
	}
	return err;
}
