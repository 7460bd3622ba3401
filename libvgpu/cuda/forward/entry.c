// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

#include "libvgpu/cuda/forward/library.h"
#include "libvgpu/cuda/forward/session.h"

#define ENTRY_FRAMES 4

int entry_refuse(struct refusal *refusal)
{
	if (!atomic_exchange(&refusal->told, true))
		cards_complain(
			"%s is not supported in a guest or on a remote vGPU",
			refusal->symbol);
	return CUDA_NOT_SUPPORTED;
}

/* NVRTC asks too, for a cache that it can do without. */
static bool entry_is_from_nvrtc(void)
{
	void *frames[ENTRY_FRAMES];
	int count = backtrace(frames, ENTRY_FRAMES);
	Dl_info info;

	while (count--)
		if (dladdr(frames[count], &info) &&
		    strstr(info.dli_fname, "libnvrtc"))
			return true;
	return false;
}

int entry_refuse_runtime(struct call *call)
{
	static _Atomic bool told;

	if (!entry_is_from_nvrtc() && !atomic_exchange(&told, true))
		cards_complain(
			"this program uses CUDA's runtime library, which accepts only NVIDIA's own driver, so it cannot run in a guest or on a remote vGPU. Run it on the card's host, with 'vgpuctl run' or in a container");
	(void)CALL_GIVE(call, 0, void *, NULL);
	return CUDA_NOT_SUPPORTED;
}

static void *entry_find(const char *name, int version, bool per_thread)
{
	const struct hook *best = NULL;
	size_t length = strlen(name);

	for (const struct hook *hook = hooks; hook->symbol; hook++)
		if (!strcmp(hook->name, name) && hook->since <= version &&
		    hook->per_thread <= per_thread &&
		    (!best || hook->since >= best->since))
			best = hook;
	if (best)
		return best->own;
	for (const struct refusal *other = refusals; other->symbol; other++)
		if (!strncmp(other->symbol, name, length) &&
		    (!other->symbol[length] || other->symbol[length] == '_'))
			return other->own;
	return NULL;
}

/* Only the first form fails for a name that it does not know. */
int entry_lookup(struct call *call)
{
	const char *name = call_pointer(call, 0);
	void *found;

	if (!name || !call->args[1])
		return CUDA_INVALID_VALUE;
	found = entry_find(name, (int)call->args[2],
			   call->args[3] == CUDA_LOOKUP_PER_THREAD);
	*(void **)call_pointer(call, 1) = found;
	(void)CALL_GIVE(call, 4, int, !found);
	return found || call->hook->arity > 4 ? CUDA_OK : CUDA_NOT_FOUND;
}

/* cuLaunchKernelEx has its stream in its first argument. */
static void *entry_stream(const struct call *call)
{
	const struct cuda_launch *launch = call_pointer(call, 0);

	if (call->hook->needs == CALL_NEEDS_FUNCTION && launch &&
	    !strcmp(call->hook->name, "cuLaunchKernelEx"))
		return launch->stream;
	return call_stream(call);
}

/* The handle that says which card and context a call is for. */
static uint64_t entry_handle(const struct call *call)
{
	const struct hook *hook = call->hook;
	uint64_t handle = hook->at < 0 ? 0 : call->args[hook->at];
	bool is_open = hook->needs == CALL_NEEDS_FUNCTION ?
			       library_is_kernel(handle) :
			       hook->needs == CALL_NEEDS_CONTEXT && !handle;

	if (!is_open)
		return handle;
	if (entry_stream(call) > CUDA_STREAM_PER_THREAD)
		return (uintptr_t)entry_stream(call);
	return context_current();
}

static int entry_failure(const struct call *call, uint64_t handle)
{
	if (call->hook->needs == CALL_NEEDS_CONTEXT &&
	    handle != (uintptr_t)call_stream(call))
		return handle && handle == context_current() ?
			       CUDA_CONTEXT_DESTROYED :
			       CUDA_INVALID_CONTEXT;
	return call->hook->needs >= CALL_NEEDS_GRAPH ? CUDA_INVALID_VALUE :
						       CUDA_INVALID_HANDLE;
}

static int entry_resolve(struct call *call, struct session *session,
			 uint64_t handle)
{
	enum call_needs needs = call->hook->needs;
	struct item *item = item_find(session, handle);

	if (!item)
		return entry_failure(call, handle);
	if (!item->context->is_active)
		return CUDA_CONTEXT_DESTROYED;
	if (needs == CALL_NEEDS_FUNCTION &&
	    library_is_kernel(call->args[call->hook->at]))
		return library_resolve(item->context,
				       call->args[call->hook->at],
				       &call->subject);
	call->subject = needs == CALL_NEEDS_CONTEXT ? item->context : item;
	return call->subject->kind == needs ? CUDA_OK :
					      entry_failure(call, handle);
}

int call_run(struct call *call, int (*handler)(struct call *call))
{
	struct session *session;
	uint64_t handle;

	if (call->hook->needs > CALL_NEEDS_NOTHING && !session_count())
		return CUDA_NOT_INITIALIZED;
	if (call->hook->needs <= CALL_NEEDS_INIT)
		return handler(call);
	handle = entry_handle(call);
	session = session_of_handle(handle);
	if (!session)
		return entry_failure(call, handle);
	SESSION_GUARD(session);
	return entry_resolve(call, session, handle) ?: handler(call);
}
