// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "libvgpu/cuda/forward/library.h"
#include "libvgpu/cuda/forward/module.h"

struct library {
	struct image image;
	struct jit jit;
	struct list kernels;
};

struct kernel {
	struct list link;
	struct library *library;
	_Atomic uint64_t function; /* the handle that it last stood for */
	char name[];
};

/* Covers the lists of kernels. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct item *library_find_module(const struct library *library,
					struct item *context)
{
	struct item *item;

	list_for_each(item, &context->children, sibling)
		if (item->kind == CALL_NEEDS_MODULE && item->library == library)
			return item;
	return NULL;
}

static int library_module(const struct library *library, struct item *context,
			  struct item **module)
{
	struct item *loaded;
	int err;

	if (!library)
		return CUDA_INVALID_VALUE;
	*module = library_find_module(library, context);
	if (*module)
		return CUDA_OK;
	err = module_load(context, &library->image, &library->jit, &loaded);
	if (err)
		return err;
	/* Another thread may have been quicker. */
	*module = library_find_module(library, context) ?: loaded;
	if (*module == loaded)
		loaded->library = library;
	else
		item_free(loaded);
	return CUDA_OK;
}

int library_resolve(struct item *context, uint64_t handle,
		    struct item **function)
{
	struct kernel *kernel = (struct kernel *)handle;
	struct item *module;
	int err;

	*function = item_find(context->session, kernel->function);
	if (*function && (*function)->context == context)
		return CUDA_OK;
	err = library_module(kernel->library, context, &module) ?:
		      module_find_function(module, kernel->name, function);
	if (!err)
		kernel->function = (*function)->handle;
	return err;
}

/* Takes the image's data over. The options for libraries are only hints. */
static int library_new(struct call *call, struct image image)
{
	struct library *library = calloc(1, sizeof(*library));
	int err = CUDA_OUT_OF_MEMORY;

	if (library && image.data)
		err = module_take_options(&library->jit, call->args[4],
					  call_pointer(call, 2),
					  call_pointer(call, 3));
	if (err || !call->args[0]) {
		free((void *)image.data);
		free(library);
		return err ?: CUDA_INVALID_VALUE;
	}
	/* The program's arrays may be gone by the time that it is loaded. */
	library->jit.count = 0;
	library->image = image;
	list_init(&library->kernels);
	*(void **)call_pointer(call, 0) = library;
	return CUDA_OK;
}

int library_load_data(struct call *call)
{
	struct image image;
	int err = image_measure(&image, call_pointer(call, 1));
	void *copy;

	if (err)
		return err;
	copy = malloc(image.bytes);
	image.data = copy ? memcpy(copy, image.data, image.bytes) : NULL;
	return library_new(call, image);
}

int library_load_file(struct call *call)
{
	struct image image;

	return image_read(&image, call_pointer(call, 1)) ?:
		       library_new(call, image);
}

static void library_leave(const struct library *library,
			  struct session *session)
{
	SESSION_GUARD(session);
	if (session->contexts)
		session_wait_for_all(session);
	for (uint32_t id = 1; id <= session->items.highest; id++) {
		struct item *item = session->items.slots[id].item;

		if (item && item->kind == CALL_NEEDS_MODULE &&
		    item->library == library)
			item_free(item);
	}
}

int library_unload(struct call *call)
{
	struct library *library = call_pointer(call, 0);
	struct kernel *kernel, *ahead;

	if (!library)
		return CUDA_INVALID_VALUE;
	pthread_mutex_lock(&session_lives);
	for (int i = 0; i < session_count(); i++)
		library_leave(library, session_at(i));
	pthread_mutex_unlock(&session_lives);
	list_for_each_safe(kernel, ahead, &library->kernels, link)
		free(kernel);
	free((void *)library->image.data);
	free(library);
	return CUDA_OK;
}

static struct kernel *library_kernel(struct library *library, const char *name)
{
	size_t bytes = strlen(name) + 1;
	struct kernel *kernel;

	list_for_each(kernel, &library->kernels, link)
		if (!strcmp(kernel->name, name))
			return kernel;
	kernel = calloc(1, sizeof(*kernel) + bytes);
	if (!kernel)
		return NULL;
	kernel->library = library;
	memcpy(kernel->name, name, bytes);
	list_add_tail(&kernel->link, &library->kernels);
	return kernel;
}

/* With no context, a wrong name is found out when the kernel is used. */
static int library_check(struct kernel *kernel)
{
	struct session *session = session_of_handle(context_current());
	struct item *context, *function;

	if (!session)
		return CUDA_OK;
	SESSION_GUARD(session);
	context = item_find(session, context_current());
	return context && context->is_active ?
		       library_resolve(context, (uintptr_t)kernel, &function) :
		       CUDA_OK;
}

int library_get_kernel(struct call *call)
{
	struct kernel *kernel;

	if (!call->args[1] || !call->args[2])
		return CUDA_INVALID_VALUE;
	pthread_mutex_lock(&lock);
	kernel = library_kernel(call_pointer(call, 1), call_pointer(call, 2));
	pthread_mutex_unlock(&lock);
	if (!kernel)
		return CUDA_OUT_OF_MEMORY;
	return library_check(kernel) ?: CALL_GIVE(call, 0, void *, kernel);
}

int library_get_module(struct call *call)
{
	struct item *module;

	return library_module(call_pointer(call, 1), call->subject, &module) ?:
		       CALL_GIVE(call, 0, uint64_t, module->handle);
}

int library_get_global(struct call *call)
{
	struct item *module;

	return library_module(call_pointer(call, 2), call->subject, &module) ?:
		       module_find_global(module, call);
}
