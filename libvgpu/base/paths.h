/* SPDX-License-Identifier: MIT */
/* Where the daemons, their sockets and the installed files are. */
#ifndef VGPU_BASE_PATHS_H
#define VGPU_BASE_PATHS_H

#include "libvgpu/base/error.h"
#include "libvgpu/base/file.h"

#define PATHS_SYSTEM_DIR "/run/vgpu"

/* `vgpuctl run` hides the host's drivers, and keeps their variables in these. */
#define PATHS_HOST_VENDORS "VGPU_HOST_OCL_ICD_VENDORS"
#define PATHS_HOST_FILENAMES "VGPU_HOST_OCL_ICD_FILENAMES"
#define PATHS_HOST_LIBRARY_PATH "VGPU_HOST_LD_LIBRARY_PATH"

/* In the runtime folder: our CUDA libraries, and the vendor's behind them. */
#define PATHS_CUDA_DIR "cuda"
#define PATHS_ISOLATED_DIR "isolated"
/* Wherever our direct libcuda.so.1 is, this is beside it. */
#define PATHS_PRELOAD "libvgpu-preload.so"
/* In the runtime folder: a container's /etc/ld.so.preload. vgpud sees it opened. */
#define PATHS_PRELOAD_LIST "ld.so.preload"

/* In a container: NVIDIA's own, since ours has its usual place. */
#define PATHS_CONTAINER_SMI "/usr/lib/vgpu/vendor/nvidia-smi"

/* In a guest: what vgpu-guest-setup makes, and in there its copy of NVIDIA's driver. */
#define PATHS_GUEST_STORE "/var/lib/vgpu-guest"
#define PATHS_GUEST_DRIVER PATHS_GUEST_STORE "/nvidia"

/* $VGPU_RUNTIME_DIR, or NULL if that is unset or empty. */
const char *paths_chosen_dir(void);

/*
 * The runtime folder of the user's own daemon. It may be in /tmp, so it is
 * refused with -EPERM unless it is the user's alone. -ENOENT if it is missing
 * and @make is false.
 */
int paths_user_dir(char dir[PATH_MAX], bool make, struct error *error);

/* @relative, from the folder of the running program. */
int paths_sibling(char path[PATH_MAX], const char *relative);

/* A short, stable stand-in for @path in a file's name. */
unsigned long long paths_hash(const char *path);

/* Finds or makes, under @base, a folder whose one .icd names our library. */
int paths_icd_dir(char dir[PATH_MAX], const char *base);

/* bind() and connect() for a Unix socket, however long @dir is. */
int paths_bind(int fd, const char *dir, const char *name);
int paths_connect(int fd, const char *dir, const char *name);

#endif
