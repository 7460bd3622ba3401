# SPDX-License-Identifier: MIT
# What handles a client's commands, and reaches nothing but the driver.
backend_sources = files(
  'rewrite/rewriting.c', 'runtime/backend.c', 'runtime/object.c',
  'runtime/window.c',
)
opencl_backend_sources = files(
  'opencl/backend.c', 'opencl/backlog.c', 'opencl/command.c', 'opencl/copy.c',
  'opencl/kernel.c', 'opencl/marker.c', 'opencl/memory.c', 'opencl/move.c',
  'opencl/paging.c', 'opencl/pin.c', 'opencl/program.c', 'opencl/query.c',
  'opencl/queue.c', 'opencl/replica.c', 'opencl/sanitize.c', 'opencl/scrub.c',
  'opencl/submit.c', 'opencl/tracker.c', 'opencl/partition/partition.c',
  'opencl/pipes/stages.c',
)

cuda_backend_sources = files(
  'cuda/ask.c', 'cuda/backend.c', 'cuda/copy.c', 'cuda/graph.c', 'cuda/handle.c',
  'cuda/launch.c', 'cuda/limit.c', 'cuda/memory.c', 'cuda/module.c',
  'cuda/paging.c', 'cuda/stream.c', 'cuda/throttle.c', 'cuda/wait.c',
)

subdir('isolated')
probe_context_source = files('probe/context.c')

worker = executable('vgpu-worker',
  backend_sources, opencl_backend_sources, cuda_backend_sources,
  isolated_backend_sources, allowed_calls,
  'main.c',
  'cuda/open.c',
  'nvidia/files.c', 'nvidia/nvidia.c', 'nvidia/steering.c',
  'opencl/vendor.c',
  probe_context_source, 'probe/describe.c', 'probe/mig_devices.c',
  'probe/probe.c', 'probe/rocm.c',
  'runtime/affinity.c', 'runtime/log.c', 'runtime/loop.c', 'runtime/output.c',
  'sandbox/cache.c', 'sandbox/filter.c', 'sandbox/init.c', 'sandbox/launcher.c',
  'sandbox/rights.c', 'sandbox/sandbox.c',
  'supply/backend.c', 'supply/catalogue.c',
  topology_source,
  dependencies: [
    cuda_driver_dep, gate_dep, partition_dep, pipes_dep,
    mig_dep, nvidia_dep, rewrite_dep, transport_dep, wire_dep,
    opencl_headers_dep, threads, dependency('json-c'), dependency('libseccomp'),
    dependency('uuid'),
  ],
  install: true,
  install_rpath: rpath,
)
