/* SPDX-License-Identifier: MIT */
/* What others ask about contexts. */
#ifndef CUDA_CONTEXT_H
#define CUDA_CONTEXT_H

#include <stdbool.h>

/* @stream is of the first card's primary context, as all green contexts are. */
bool context_is_primary(void *stream);

#endif
