/* SPDX-License-Identifier: MIT */
/*
 * Keeps the compiler from the sandbox's files. A client puts its own files into
 * the source, so all that a build may still include is the driver's headers.
 */
#ifndef WORKER_SCREEN_H
#define WORKER_SCREEN_H

#include <stdbool.h>

/*
 * Turns each directive that could name another file into an #error of the same
 * length, which harms no program that does not reach it.
 */
void screen_source(char *source);

/* False if an option could name a file or a folder. */
bool screen_options(const char *options);

#endif
