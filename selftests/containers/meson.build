# SPDX-License-Identifier: MIT
executable('peek', 'peek.c',
  c_args: '-DCL_TARGET_OPENCL_VERSION=120',
  include_directories: top,
  dependencies: dependency('OpenCL'),
)
