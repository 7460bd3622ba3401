/* SPDX-License-Identifier: MIT */
/*
 * The driver tells NVIDIA's NVML nothing of a vGPU's load and processes. So our NVML
 * and our nvidia-smi stand in front of the store's, as links in a folder of their own.
 */
#ifndef GUEST_FRONT_H
#define GUEST_FRONT_H

#include "daemon/guest/store.h"
#include "libvgpu/nvidia/library.h"

#define FRONT_DIR STORE_DIR "/front"
#define FRONT_NVML "lib/" LIBRARY_NVML
#define FRONT_SMI "bin/nvidia-smi"
/* Beside ours, ldconfig would take it for a newer version, and link to it. */
#define FRONT_VENDOR_NVML FRONT_DIR "/lib/vendor/" LIBRARY_VENDOR_NVML

/* FRONT_DIR if the store's file @name has one of ours in front; else STORE_CURRENT. */
const char *front_folder(const char *name);
/* Makes the links for the files that the store has, and removes the others. */
int front_update(const struct store *store, struct error *error);

#endif
