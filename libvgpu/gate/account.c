// SPDX-License-Identifier: MIT
#include <errno.h>

#include "libvgpu/gate/account.h"

_Atomic unsigned int vgpu_account_refusals;

static int account_call(struct vgpu_account *account, unsigned int cmd,
			uint64_t bytes)
{
	struct vgpu_charge charge = { .bytes = bytes };

	return vgpu_endpoint_call(account->end, cmd, &charge);
}

/* Besides the buffers. */
static uint64_t account_seen(const struct vgpu_account *account)
{
	uint64_t seen = account->is_moving ? account->before_move :
					     account->seen + account->away;

	return seen - MIN(account->buffers, seen);
}

static uint64_t account_due(const struct vgpu_account *account)
{
	return MAX(account->memory, account_seen(account));
}

/* Growth never lowers the charge: the driver has yet to see a new buffer. */
static int account_raise(struct vgpu_account *account)
{
	uint64_t due = account_due(account);
	int err;

	if (!account->end || due <= account->charged)
		return 0;
	err = account_call(account, VGPU_IOC_CHARGE_MEMORY,
			   due - account->charged);
	if (!err)
		account->charged = due;
	return err;
}

static void account_settle(struct vgpu_account *account)
{
	uint64_t due = account_due(account);

	if (due >= account->charged) {
		account_raise(account);
		return;
	}
	account_call(account, VGPU_IOC_UNCHARGE_MEMORY, account->charged - due);
	account->charged = due;
}

static bool account_is_frozen(const struct vgpu_account *account)
{
	return account->is_frozen && account->is_frozen();
}

static int account_grow(struct vgpu_account *account, uint64_t *sum,
			uint64_t bytes)
{
	int err;

	if (bytes > INT64_MAX - *sum || account_is_frozen(account))
		return -EDQUOT;
	*sum += bytes;
	err = account_raise(account);
	if (err)
		*sum -= bytes;
	return err;
}

static void account_shrink(struct vgpu_account *account, uint64_t *sum,
			   uint64_t bytes)
{
	*sum -= MIN(bytes, *sum);
	account_settle(account);
}

void vgpu_account_open(struct vgpu_account *account, struct vgpu_endpoint *end)
{
	pthread_mutex_lock(&account->lock);
	account->end = end;
	account->charged = 0;
	pthread_mutex_unlock(&account->lock);
}

int vgpu_account_tell(struct vgpu_account *account, unsigned int cmd,
		      uint64_t bytes)
{
	int err = 0;

	if (!bytes)
		return 0;
	pthread_mutex_lock(&account->lock);
	if (cmd == VGPU_IOC_CHARGE_MEMORY) {
		err = account_grow(account, &account->memory, bytes);
	} else if (cmd == VGPU_IOC_UNCHARGE_MEMORY) {
		account_shrink(account, &account->memory, bytes);
	} else if (cmd == VGPU_IOC_CHARGE_BUFFER) {
		err = account_is_frozen(account) ?
			      -EDQUOT :
			      account_call(account, cmd, bytes);
		account->buffers += err ? 0 : bytes;
	} else {
		err = account_call(account, cmd, bytes);
		account->away -= MIN(bytes, account->away);
		account_shrink(account, &account->buffers, bytes);
	}
	pthread_mutex_unlock(&account->lock);
	return err;
}

bool vgpu_account_take(struct vgpu_account *account, uint64_t bytes)
{
	int err = 0;

	pthread_mutex_lock(&account->lock);
	if (account->is_moving && bytes <= INT64_MAX - account->seen)
		account->seen += bytes;
	else
		err = account_grow(account, &account->seen, bytes);
	pthread_mutex_unlock(&account->lock);
	if (err)
		vgpu_account_refusals++;
	if (err == -ENOMEM && account->ran_short)
		account->ran_short(account);
	return !err;
}

void vgpu_account_add(struct vgpu_account *account, int64_t bytes)
{
	pthread_mutex_lock(&account->lock);
	account->seen += bytes;
	if (bytes < 0)
		account_settle(account);
	else
		account_raise(account);
	pthread_mutex_unlock(&account->lock);
}

uint64_t vgpu_account_seen(struct vgpu_account *account)
{
	uint64_t bytes;

	pthread_mutex_lock(&account->lock);
	bytes = account_seen(account);
	pthread_mutex_unlock(&account->lock);
	return bytes;
}

uint64_t vgpu_account_correct(struct vgpu_account *account, uint64_t promised,
			      uint64_t most)
{
	uint64_t others, seen, bytes;

	pthread_mutex_lock(&account->lock);
	others = account->memory - MIN(promised, account->memory);
	seen = account_seen(account);
	bytes = MIN(seen - MIN(others, seen), most);
	account->memory = others + bytes;
	account_settle(account);
	pthread_mutex_unlock(&account->lock);
	return bytes;
}

uint64_t vgpu_account_charged(struct vgpu_account *account)
{
	uint64_t bytes;

	pthread_mutex_lock(&account->lock);
	bytes = account->charged + account->buffers;
	pthread_mutex_unlock(&account->lock);
	return bytes;
}

void vgpu_account_begin_move(struct vgpu_account *account)
{
	pthread_mutex_lock(&account->lock);
	account->before_move = account->seen + account->away;
	account->is_moving = true;
	pthread_mutex_unlock(&account->lock);
}

void vgpu_account_end_move(struct vgpu_account *account, bool is_resident)
{
	uint64_t before;

	pthread_mutex_lock(&account->lock);
	before = is_resident ? 0 : account->before_move;
	account->away = before - MIN(account->seen, before);
	account->is_moving = false;
	account_settle(account);
	pthread_mutex_unlock(&account->lock);
}
