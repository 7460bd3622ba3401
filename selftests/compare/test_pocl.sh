#!/bin/bash
# SPDX-License-Identifier: MIT
exec "$(dirname "$0")/run" --quick --driver libpocl.so.2 \
	piglit-api piglit-kernels clblast pyopencl
