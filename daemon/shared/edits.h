/* SPDX-License-Identifier: MIT */
/* The parts of a CDI spec: its devices, and the edits that each makes to a container. */
#ifndef VGPU_SHARED_EDITS_H
#define VGPU_SHARED_EDITS_H

#include "libvgpu/base/field.h"

/* A container's image may be of Debian's family or of Red Hat's. */
#define EDITS_DEBIAN_LIBS "/usr/lib/" VGPU_CPU "-linux-gnu"
#define EDITS_RED_HAT_LIBS "/usr/lib64"

struct json_object *edits_new_spec(void);
/* Whether CDI allows a vGPU's name. One that it does not would void the spec. */
bool edits_allows_name(const char *name);
/* The spec takes over @edits. */
void edits_add_device(struct json_object *spec, const char *name,
		      struct json_object *edits);

/* @name may be empty, and @access is "ro" or "rw". */
void edits_mount(struct json_object *edits, const char *source, const char *dir,
		 const char *name, const char *access);
void edits_add_library(const char *name, const char *path, void *edits);
void edits_add_node(struct json_object *edits, const char *path);
void edits_add_setting(struct json_object *edits, const char *setting);
/* vgpu-container-hook, if it is installed. @option may be NULL. */
void edits_add_hook(struct json_object *edits, const char *option);
/* Keeps an image's programs on the libcuda that is mounted. */
void edits_prefer_libcuda(struct json_object *edits);

#endif
