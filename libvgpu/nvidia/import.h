/* SPDX-License-Identifier: MIT */
/*
 * Takes the place of a function that one library imports. Exporting the same name
 * would reach every library of the program, or none if we were loaded late.
 */
#ifndef NVIDIA_IMPORT_H
#define NVIDIA_IMPORT_H

#include <stdbool.h>

/* @library is a handle of dlopen(). False if it has no such import. */
bool import_replace(void *library, const char *name, void *function);

#endif
