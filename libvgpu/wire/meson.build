# SPDX-License-Identifier: MIT
opencl_messages = custom_target('opencl_messages',
  input: 'opencl.spec',
  output: ['opencl_messages.h', 'opencl_messages.c'],
  command: [
    find_program('generate.py'), '--prefix', 'vgpu_cl',
    '--include', 'libvgpu/wire/opencl.h', '@INPUT@', '@OUTPUT@',
  ],
)

wire_dep = declare_dependency(
  sources: opencl_messages[0],
  include_directories: top,
  link_with: static_library('wire',
    'facts.c', 'message.c', 'spin.c', 'stream.c', opencl_messages,
    include_directories: top,
    gnu_symbol_visibility: 'hidden',
  ),
)

# Only the headers: neither the ICD nor the worker links to a loader.
opencl_headers_dep = declare_dependency(compile_args: [
  '-DCL_TARGET_OPENCL_VERSION=300',
  '-DCL_USE_DEPRECATED_OPENCL_1_0_APIS',
  '-DCL_USE_DEPRECATED_OPENCL_1_1_APIS',
  '-DCL_USE_DEPRECATED_OPENCL_1_2_APIS',
  '-DCL_USE_DEPRECATED_OPENCL_2_2_APIS',
])
