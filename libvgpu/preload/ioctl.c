// SPDX-License-Identifier: MIT
/*
 * All of NVIDIA's libraries reach the kernel driver through ioctl(). At the first
 * such call this loads our libcuda.so.1, which holds the process to its vGPUs from
 * then on. A process that never makes one pays only for a comparison.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/uvm_abi.h"
#include "libvgpu/preload/self.h"

typedef int ioctl_fn(int fd, unsigned int request, void *arg);

static ioctl_fn *_Atomic ours;

/* A library can have nothing from the driver before one of these. */
static bool ioctl_is_first(unsigned int request)
{
	return request == RM_ALLOC || request == RM_ALLOC_WITH_RIGHTS ||
	       request == RM_WRAPPED || request == UVM_CALL_INITIALIZE;
}

static bool ioctl_may_be_nvidias(unsigned int request)
{
	return _IOC_TYPE(request) == RM_IOCTL_TYPE || request < UVM_CALLS ||
	       request == UVM_CALL_INITIALIZE;
}

static void ioctl_complain(const char *why)
{
	static const char text[] =
		"vgpu: this program gets no GPU, since its limits would not hold: ";
	struct iovec parts[] = { { (char *)text, strlen(text) },
				 { (char *)why, strlen(why) },
				 { (char *)"\n", 1 } };
	static bool told;

	if (!__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
		told = writev(STDERR_FILENO, parts, ARRAY_SIZE(parts)) > 0;
}

static bool ioctl_load(void)
{
	char path[PATH_MAX];
	void *library = self_sibling(path, "libcuda.so.1") ?
				dlopen(path, RTLD_LAZY) :
				NULL;
	ioctl_fn *found = library ? dlsym(library, "vgpu_nvidia_ioctl") : NULL;

	if (found)
		ours = found;
	else
		ioctl_complain(dlerror() ?: "the path of vgpu is too long");
	return found;
}

VGPU_EXPORT int ioctl(int fd, unsigned long request, ...)
{
	static int (*_Atomic next)(int fd, unsigned long request, ...);
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (!ours && ioctl_is_first(request) && !ioctl_load()) {
		errno = ENODEV;
		return -1;
	}
	if (ours && ioctl_may_be_nvidias(request))
		return atomic_load(&ours)(fd, request, arg);
	if (!next)
		next = dlsym(RTLD_NEXT, "ioctl");
	return atomic_load(&next)(fd, request, arg);
}
