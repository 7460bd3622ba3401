// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/base/hash.h"
#include "libvgpu/cuda/direct/join.h"
#include "libvgpu/cuda/direct/runtime/steering.h"
#include "libvgpu/cuda/direct/runtime/throttle.h"
#include "libvgpu/nvidia/calls.h"

static int failure;
static bool is_following;
static bool is_hidden; /* from CUDA, by the program's own list of devices */

static int join_card(struct card *card)
{
	int err = vgpu_endpoint_call(&card->end, VGPU_IOC_OPEN_DIRECT, NULL);

	err = err ?: vgpu_endpoint_start_direct(&card->end);
	if (err == -EUSERS)
		cards_complain("%s already serves %d processes", card->name,
			       VGPU_CHANNELS_MAX);
	else if (err == -EACCES)
		cards_complain(
			"cannot open %s for direct CUDA: its card isolates containers, this process is in a container or another PID namespace, and the vGPU is not trusted (start the container anew, or have an operator run 'vgpuctl set %s --trusted')",
			card->name, card->name);
	else if (err)
		cards_complain("cannot open %s for CUDA: %s", card->name,
			       strerror(-err));
	return err ? CUDA_DEVICE_UNAVAILABLE : CUDA_OK;
}

static void join_account(int device)
{
	struct card *card = &process.cards[device];
	uint64_t words[2];

	memcpy(words, card->vgpu_uuid, sizeof(words));
	process.accounts[device] = (struct vgpu_account){ .end = &card->end };
	process.payers[device] = (struct payer){
		&process.accounts[device],
		vgpu_hash_word(vgpu_hash_word(0, words[0]), words[1]) ?: 1
	};
}

/*
 * CUDA does not work in the child, which must not keep the channels open. Other
 * libraries can start afresh there.
 */
static void join_forked(void)
{
	process.ready = process.joined = is_following = false;
	pthread_mutex_init(&process.lock, NULL);
	for (int i = 0; i < process.count; i++)
		vgpu_endpoint_abandon(&process.cards[i].end);
	process.count = 0;
	steering_forked();
	throttle_forked();
}

void join_cancel(int err)
{
	if (is_following || (is_hidden && !process.count))
		return;
	__atomic_store_n(&process.joined, false, __ATOMIC_RELEASE);
	for (int i = 0; i < process.count; i++) {
		vgpu_account_open(&process.accounts[i], NULL);
		vgpu_endpoint_close(&process.cards[i].end);
	}
	process.count = 0;
	failure = err;
}

int join_open(bool is_for_cuda)
{
	static bool follows_forks;
	int err;

	if (process.joined || failure)
		return failure ?:
				 (is_for_cuda && is_hidden ? CUDA_NO_DEVICE :
							     CUDA_OK);
	calls_prepare_to_pay();
	process.count = cards_find_visible(process.cards);
	is_hidden = !process.count && getenv(CARDS_VISIBLE);
	if (is_hidden && is_for_cuda)
		return CUDA_NO_DEVICE;
	if (is_hidden)
		process.count = (int)cards_find(process.cards);
	err = process.count ? CUDA_OK : CUDA_NO_DEVICE;
	for (int i = 0; !err && i < process.count; i++) {
		err = join_card(&process.cards[i]);
		join_account(i);
	}
	err = err ?: steering_start();
	if (err) {
		join_cancel(err);
		return err;
	}
	follows_forks = follows_forks ||
			!pthread_atfork(NULL, NULL, join_forked);
	__atomic_store_n(&process.joined, true, __ATOMIC_RELEASE);
	return CUDA_OK;
}

int join_follow(void)
{
	int err = is_following ? CUDA_OK : throttle_start();

	is_following = !err;
	return err;
}
