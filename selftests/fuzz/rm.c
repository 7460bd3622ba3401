// SPDX-License-Identifier: MIT
/*
 * It touches all that a call points to, and asserts that it gets no client,
 * descriptor or card but the tenant's own. It also stands in for the loader, and
 * starts no thread.
 */
#include <errno.h>
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "daemon/worker/isolated/allowed.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/share.h"
#include "libvgpu/nvidia/objects.h"
#include "selftests/fuzz/rm.h"

#define CARD_ID 3

struct driver driver;

void *__wrap_dlopen(const char *name, int flags);
void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name);
int __wrap_pthread_create(pthread_t *thread, const void *how, void *run,
			  void *data);
int __wrap_pthread_detach(pthread_t thread);

static void driver_touch(uint64_t address, uint64_t bytes)
{
	assert(!address || !__asan_region_is_poisoned((void *)address, bytes));
}

static void driver_check_client(uint32_t client)
{
	assert(!client ||
	       (client < DRIVER_OWN_CLIENT && driver.has_client[client]));
}

static void driver_check_file(int fd)
{
	struct stat file;

	assert(!fstat(fd, &file) && file.st_rdev == makedev(1, 5));
}

static void driver_check_rules(enum allowed_kind kind, uint32_t number,
			       const char *params)
{
	const struct allowed *call = allowed_calls;

	while (call->kind != kind || call->number != number ||
	       call->first_branch > 580 || call->last_branch < 580)
		assert(++call < allowed_calls + allowed_count);
	assert(!call->is_ignored);
	if (params && call->bytes != ALLOWED_ANY_SIZE)
		driver_touch((uintptr_t)params, call->bytes);
	for (int i = 0; params && i < ALLOWED_RULES_MAX; i++) {
		const struct rule *rule = &call->rules[i];
		const void *field = params + rule->offset;

		if (rule->kind == RULE_CLIENT)
			driver_check_client(*(uint32_t *)field);
		else if (rule->kind == RULE_EXPORT)
			driver_check_file(*(int *)field);
		else if (rule->kind == RULE_NULL)
			assert(!*(uint64_t *)field);
		else if (rule->kind == RULE_WITHOUT)
			assert(!(*(uint32_t *)field & rule->value));
		else if (rule->kind == RULE_CARD)
			assert(!memcmp(field, &card.uuid, sizeof(card.uuid)));
		else if (rule->kind == RULE_FILE ||
			 rule->kind == RULE_LONG_FILE)
			assert(*(int *)field == -1 || *(int *)field > 100);
		else if (rule->kind == RULE_LIST)
			driver_touch(
				*(uint64_t *)field,
				*(uint32_t *)(params + rule->count_offset) *
					(uint64_t)rule->value);
	}
}

/* As the real one, it makes no handle twice. */
static uint32_t driver_make(uint32_t client, uint32_t handle)
{
	return driver.refuses || !client || !handle || handle == client ||
	       objects_find(client, handle);
}

static uint32_t driver_alloc(struct rm_request *request)
{
	const struct rm_device_params *device = (void *)request->params;
	uint32_t client = 1;

	driver_check_rules(ALLOWED_CLASS, request->class, (void *)device);
	assert(request->class != RM_CLASS_DEVICE || device->instance == 1);
	if (!rm_is_client_class(request->class))
		return driver_make(request->client, request->object);
	while (client < DRIVER_OWN_CLIENT && driver.has_client[client])
		client++;
	if (client == DRIVER_OWN_CLIENT)
		return RM_STATUS_NO_MEMORY;
	driver.has_client[client] = true;
	request->object = client;
	return 0;
}

static void driver_escape(unsigned int request, void *arg)
{
	struct rm_alloc_with_rights *rights = arg;
	struct rm_duplicate *copy = arg;
	struct rm_control *control = arg;
	struct rm_alloc *alloc = arg;
	struct rm_free *freed = arg;
	struct rm_heap *heap = arg;
	struct rm_view *view = arg;
	struct rm_pin *pin = arg;

	if (request == RM_ALLOC) {
		alloc->status = driver_alloc(arg);
	} else if (request == RM_ALLOC_WITH_RIGHTS) {
		assert(!rights->rights && !rights->flags);
		rights->status = driver_alloc(arg);
	} else if (request == RM_FREE) {
		driver.has_client[freed->client] &= freed->object !=
						    freed->client;
	} else if (request == RM_DUPLICATE) {
		driver_check_client(copy->source_client);
		copy->status = driver_make(copy->client, copy->object);
	} else if (request == RM_HEAP && heap->function == RM_HEAP_ALLOC) {
		heap->status = driver_make(heap->client, heap->plain.memory);
	} else if (request == RM_MAKE_VIEW) {
		assert(view->class == RM_CLASS_VIEW);
		view->status = driver_make(view->client, view->object);
	} else if (request == RM_PIN) {
		driver_touch(pin->address, pin->limit + 1);
		pin->status = driver_make(pin->client, pin->object);
	} else if (request == RM_CONTROL) {
		driver_touch(control->params, control->bytes);
		control->status = driver.refuses &&
				  control->command >> 8 ==
					  RM_CLIENT_EXPORT >> 8;
		if (!(control->command & RM_CONTROL_FIRMWARE) &&
		    control->command >> 16 != RM_CLASS_FIRMWARE &&
		    control->command != RM_CHANNEL_GET_CONTEXT &&
		    control->command != RM_SUBDEVICE_DISABLE_CHANNELS)
			driver_check_rules(ALLOWED_CONTROL, control->command,
					   (void *)control->params);
	}
}

static void driver_serve_worker(unsigned int request, void *arg)
{
	struct rm_control *control = arg;
	struct rm_request *made = arg;

	if (request == RM_ALLOC && made->class == RM_CLASS_CLIENT)
		made->object = DRIVER_OWN_CLIENT;
	if (request == RM_CONTROL && control->command == RM_CLIENT_FIND_CARD)
		*(struct rm_find_card *)control->params =
			(struct rm_find_card){ .id = CARD_ID, .instance = 1 };
}

static uint32_t driver_make_range(const struct uvm_make_range *range)
{
	size_t vacant = DRIVER_RANGES_MAX;

	if (range->base + range->bytes <= range->base)
		return RM_STATUS_INVALID;
	for (size_t i = 0; i < DRIVER_RANGES_MAX; i++) {
		if (!driver.ranges[i].bytes)
			vacant = i;
		else if (range->base - driver.ranges[i].base <
				 driver.ranges[i].bytes ||
			 driver.ranges[i].base - range->base < range->bytes)
			return RM_STATUS_INVALID;
	}
	if (vacant == DRIVER_RANGES_MAX)
		return RM_STATUS_NO_MEMORY;
	driver.ranges[vacant].base = range->base;
	driver.ranges[vacant].bytes = range->bytes;
	return 0;
}

static uint32_t driver_free_range(uint64_t base)
{
	for (size_t i = 0; i < DRIVER_RANGES_MAX; i++) {
		if (!driver.ranges[i].bytes || driver.ranges[i].base != base)
			continue;
		driver.ranges[i].bytes = 0;
		return 0;
	}
	return RM_STATUS_INVALID;
}

static void driver_uvm(unsigned int request, void *arg)
{
	const struct uvm_initialize *start = arg;
	struct uvm_make_range *range = arg;
	struct uvm_unmap *unmap = arg;
	struct uvm_map *map = arg;

	if (request != UVM_CALL_MAP || map->client != DRIVER_OWN_CLIENT)
		driver_check_rules(ALLOWED_UVM, request, arg);
	assert(request != UVM_CALL_INITIALIZE ||
	       (start->flags & UVM_WITHOUT_HMM &&
		start->flags & UVM_WITHOUT_PROCESS));
	if (request == UVM_CALL_MAKE_RANGE)
		range->status = driver_make_range(range);
	else if (request == UVM_CALL_MAKE_LAUNCH_RANGE)
		unmap->status = driver_make_range(range);
	else if (request == UVM_CALL_MAP)
		map->status = driver.refuses;
	else if (request == UVM_CALL_FREE)
		range->status = driver_free_range(range->base);
}

static int driver_ioctl(int fd, unsigned long request, void *arg)
{
	if (_IOC_TYPE(request) != RM_IOCTL_TYPE) {
		driver_uvm(request, arg);
	} else if (request == RM_VERSION) {
		assert(((struct rm_version *)arg)->command == RM_VERSION_QUERY);
		memcpy(((struct rm_version *)arg)->text, "580.1", 6);
	} else if (request == RM_LIST_CARDS) {
		*(struct rm_card_info *)arg =
			(struct rm_card_info){ true, .id = CARD_ID };
	} else if (_IOC_NR(request) >= _IOC_NR(RM_LIST_CARDS)) {
		driver_touch((uintptr_t)arg, _IOC_SIZE(request));
	} else if (!driver.is_tenants || fd == card.own.fd ||
		   fd == card.pin_fd || request == RM_MAP) {
		driver_serve_worker(request, arg);
	} else if (fd == share_steerer.monitor.card.fd) {
		errno = EIO; /* so the card cannot be steered */
		return -1;
	} else {
		driver_check_client(*(uint32_t *)arg);
		driver_escape(request, arg);
	}
	return 0;
}

/* Its descriptors are far from the tenant's small numbers, and can be mapped. */
static int driver_open(const char *path, int flags)
{
	int low = open("/dev/zero", flags), fd = fcntl(low, F_DUPFD, 101);

	assert(fd > 0);
	close(low);
	return fd;
}

void *__wrap_dlopen(const char *name, int flags)
{
	return &driver;
}

/* The sanitizer calls it too, before it has started. */
__attribute__((no_sanitize("address", "coverage"))) void *
__wrap_dlsym(void *library, const char *name)
{
	if (library != &driver)
		return __real_dlsym(library, name);
	return strcmp(name, "open") ? (void *)driver_ioctl :
				      (void *)driver_open;
}

int __wrap_pthread_create(pthread_t *thread, const void *how, void *run,
			  void *data)
{
	return 0;
}

int __wrap_pthread_detach(pthread_t thread)
{
	return 0;
}
