// SPDX-License-Identifier: MIT
#include <stddef.h>
#include <sys/stat.h>

#include "libvgpu/nvidia/call.h"
#include "libvgpu/nvidia/groups.h"
#include "libvgpu/nvidia/import.h"
#include "libvgpu/nvidia/mappings.h"
#include "libvgpu/nvidia/marks.h"
#include "libvgpu/nvidia/objects.h"

static const struct calls_owner *_Atomic owner;
static const struct branch *_Atomic branch;
static _Atomic bool is_asked;
/* Of /dev/nvidia-uvm, whose calls have numbers that any driver might use. */
static struct stat uvm_node;

#define CONTROL(command, type, handler)        \
	{                                      \
		command, sizeof(type), handler \
	}

static const struct {
	uint32_t command, least_bytes;
	void (*learn)(struct kernel_call *call, void *params);
} calls_controls[] = {
	CONTROL(RM_CLIENT_EXPORT, struct rm_export, controls_export),
	CONTROL(RM_CLIENT_EXPORT_MANY, struct rm_export_many,
		controls_export_many),
	CONTROL(RM_CLIENT_IMPORT, struct rm_import, controls_import),
	CONTROL(RM_CLIENT_IMPORT_MANY, struct rm_import_many,
		controls_import_many),
	CONTROL(RM_GROUP_SET_TIMESLICE, uint64_t, controls_set_timeslice),
	CONTROL(RM_SUBDEVICE_MEMORY_INFO, struct rm_memory_info,
		controls_memory_info),
	CONTROL(RM_SUBDEVICE_MEMORY_INFO_LIST, struct rm_memory_info_list,
		controls_memory_info_list),
};

static void calls_control(struct kernel_call *call)
{
	const struct rm_control *control = call->arg;

	if (!kernel_call_make(call) || !control->params)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(calls_controls); i++)
		if (calls_controls[i].command == control->command &&
		    calls_controls[i].least_bytes <= control->bytes)
			calls_controls[i].learn(call, (void *)control->params);
}

#define ESCAPE(request, type, handler)                   \
	{                                                \
		request, offsetof(type, status), handler \
	}

static const struct {
	unsigned int request;
	size_t status;
	void (*handle)(struct kernel_call *call);
} calls_escapes[] = {
	ESCAPE(RM_CONTROL, struct rm_control, calls_control),
	ESCAPE(RM_ALLOC, struct rm_alloc, handles_alloc),
	ESCAPE(RM_ALLOC_WITH_RIGHTS, struct rm_alloc_with_rights,
	       handles_alloc),
	ESCAPE(RM_FREE, struct rm_free, handles_free),
	ESCAPE(RM_DUPLICATE, struct rm_duplicate, handles_duplicate),
	ESCAPE(RM_HEAP, struct rm_heap, handles_heap),
};

bool calls_know_branch(int fd)
{
	char why[RM_WHY_SIZE];

	/* A driver that did not answer is asked again: the file may be another's. */
	if (!is_asked) {
		const struct branch *found = NULL;
		int err = rm_find_branch(fd, &found, why);

		branch = found;
		is_asked = !err || err == -EOPNOTSUPP;
	}
	return branch;
}

static bool calls_take_escape(struct kernel_call *call)
{
	unsigned int request = call->request;

	if (request == RM_WRAPPED) {
		const struct rm_wrapped *wrapped = call->raw;

		if (wrapped->bytes > _IOC_SIZEMASK || wrapped->number > 0xff)
			return false;
		request = _IOC(_IOC_READ | _IOC_WRITE, RM_IOCTL_TYPE,
			       wrapped->number, wrapped->bytes);
		call->arg = (void *)wrapped->arg;
	}
	for (size_t i = 0; i < ARRAY_SIZE(calls_escapes); i++) {
		if (calls_escapes[i].request != request)
			continue;
		if (!call->arg || !calls_know_branch(call->fd))
			return false;
		call->status = call->arg + calls_escapes[i].status;
		calls_escapes[i].handle(call);
		return true;
	}
	return false;
}

static void calls_note_map(const struct uvm_map *map)
{
	const struct rm_object *object = objects_find(map->client, map->memory);

	for (size_t i = 0; i < MIN(map->count, UVM_CARDS_MAX); i++)
		mappings_set(map->base, map->bytes, &map->placements[i].card,
			     object ? object->memory : NULL);
}

/* After the call. libcuda may start UVM before its first call to RM. */
static void calls_note_uvm(const struct kernel_call *call)
{
	const struct uvm_make_range *range = call->arg;
	const struct uvm_unmap *unmap = call->arg;
	const struct uvm_map *map = call->arg;
	struct stat node;

	if (fstat(call->fd, &node))
		return;
	if (call->request == UVM_CALL_INITIALIZE)
		uvm_node = node;
	if (!branch || node.st_dev != uvm_node.st_dev ||
	    node.st_ino != uvm_node.st_ino)
		return;

	switch (call->request) {
	case UVM_CALL_MAKE_RANGE:
		if (!range->status)
			mappings_add_range(range->base, range->bytes);
		break;
	case UVM_CALL_MAKE_LAUNCH_RANGE:
		if (!unmap->status)
			mappings_add_range(unmap->base, unmap->bytes);
		break;
	case UVM_CALL_MAP:
		if (!map->status)
			calls_note_map(map);
		break;
	case UVM_CALL_UNMAP:
	case UVM_CALL_MAP_SPARSE:
		if (!unmap->status)
			mappings_set(unmap->base, unmap->bytes, &unmap->card,
				     NULL);
		break;
	case UVM_CALL_FREE:
		if (!*(const uint32_t *)(call->arg + branch->uvm_free_status))
			mappings_remove_range(*(const uint64_t *)call->arg);
		break;
	default:
		break;
	}
}

static int calls_ioctl(int fd, unsigned int request, void *arg, bool is_foreign)
{
	struct kernel_call call = { fd,
				    request,
				    arg,
				    arg,
				    .error = errno,
				    .is_foreign = is_foreign,
				    .owner = owner };
	int cancels;

	/* ioctl() is no point of cancellation, and our locks must not be left held. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
	if (arg && request == UVM_CALL_INITIALIZE && call.owner->is_worker)
		((struct uvm_initialize *)arg)->flags |= UVM_WITHOUT_HMM;
	if (!arg || !calls_take_escape(&call)) {
		call.result = rm_ioctl(fd, request, arg);
		call.error = errno;
	}
	if (!call.result && arg &&
	    (request < UVM_CALLS || request == UVM_CALL_INITIALIZE)) {
		pthread_mutex_lock(&vidmem_lock);
		calls_note_uvm(&call);
		pthread_mutex_unlock(&vidmem_lock);
	}
	pthread_setcancelstate(cancels, NULL);
	errno = call.error;
	return call.result;
}

/* Both stand in for ioctl(). The kernel heeds only the low half of @request. */
static int calls_own(int fd, unsigned int request, void *arg)
{
	return calls_ioctl(fd, request, arg, false);
}

int calls_foreign(int fd, unsigned int request, void *arg)
{
	return calls_ioctl(fd, request, arg, true);
}

static void calls_forked(void)
{
	groups_forked();
	mappings_forked();
	objects_forked();
	vidmem_forked();
}

static void calls_prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, calls_forked);
}

void calls_start(const struct calls_owner *its_owner, void *library)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	rm_bind(library);
	owner = its_owner;
	pthread_once(&once, calls_prepare_for_forks);
}

bool calls_watch(void *library)
{
	return import_replace(library, "ioctl", calls_own);
}

void calls_prepare_to_pay(void)
{
	pthread_mutex_lock(&vidmem_lock);
	marks_open();
	pthread_mutex_unlock(&vidmem_lock);
}

void calls_review(const struct payer *payer)
{
	if (!branch)
		return;
	pthread_mutex_lock(&vidmem_lock);
	objects_remove_closed(NULL);
	vidmem_review(payer);
	pthread_mutex_unlock(&vidmem_lock);
}
