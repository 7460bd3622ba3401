// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libvgpu/isolated/heir.h"
#include "libvgpu/isolated/segv.h"

/* The last page of each copy. The heap will not do, as the child may lack a part of it. */
struct copy {
	struct copy *next;
	struct view view;
};

static struct copy *_Atomic copies;
static _Atomic pid_t parent;

static char *copy_data(struct copy *copy)
{
	return (char *)copy - copy->view.bytes;
}

bool heir_add(const struct view *view)
{
	char *data = mmap(NULL, view->bytes + sizeof(*copies),
			  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	struct copy *next = copies;

	if (data == MAP_FAILED)
		return false;
	parent = getpid();
	copies = (void *)(data + view->bytes);
	*copies = (struct copy){ next, *view };
	return true;
}

static void heir_end(bool is_child)
{
	while (copies) {
		struct copy *copy = copies;
		const struct view *view = &copy->view;

		copies = copy->next;
		if (is_child) {
			mprotect(copy_data(copy), view->bytes, view->prot);
			mremap(copy_data(copy), view->bytes, view->bytes,
			       MREMAP_MAYMOVE | MREMAP_FIXED, view->address);
		}
		munmap(copy_data(copy), view->bytes + sizeof(*copy));
	}
}

/* In the child, libc resets locks on the heap before it calls us. */
static bool heir_take(const siginfo_t *fault)
{
	if (getpid() == parent || !copies)
		return false;
	heir_end(true);
	return true;
}

void heir_prepare(void)
{
	if (!copies)
		return;
	for (struct copy *copy = copies; copy; copy = copy->next)
		memcpy(copy_data(copy), copy->view.data, copy->view.bytes);
	segv_catch(heir_take);
}

void heir_in_parent(void)
{
	heir_end(false);
}

void heir_in_child(void)
{
	heir_end(true);
}
