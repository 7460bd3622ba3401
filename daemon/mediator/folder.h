/* SPDX-License-Identifier: MIT */
/* What another process finds at a path of ours, below its own root. */
#ifndef MEDIATOR_FOLDER_H
#define MEDIATOR_FOLDER_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether @pid has the same folder at @dir as we do. False also if that cannot be told. */
bool folder_is_seen_by(const char *dir, pid_t pid);

#endif
