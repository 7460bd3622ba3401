# SPDX-License-Identifier: MIT
worker = executable('vgpu-worker',
  'filter.c', 'instances.c', 'log.c', 'loop.c', 'main.c', 'nvidia.c',
  'object.c', 'sandbox.c', 'slices.c',
  'opencl/backend.c', 'opencl/command.c', 'opencl/copy.c', 'opencl/describe.c',
  'opencl/flight.c', 'opencl/kernel.c', 'opencl/marker.c', 'opencl/memory.c',
  'opencl/output.c', 'opencl/probe.c', 'opencl/program.c', 'opencl/query.c',
  'opencl/queue.c', 'opencl/vendor.c', 'opencl/window.c',
  dependencies: [
    gate_dep, mig_dep, transport_dep, wire_dep, opencl_headers_dep, threads,
    dependency('json-c'), dependency('libseccomp'), dependency('uuid'),
  ],
  install: true,
  install_rpath: rpath,
)
