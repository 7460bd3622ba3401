#!/bin/bash
# SPDX-License-Identifier: MIT
export RUSTICL_ENABLE=llvmpipe
exec "$(dirname "$0")/run" --quick --driver libRusticlOpenCL.so.1 \
	piglit-api piglit-kernels
