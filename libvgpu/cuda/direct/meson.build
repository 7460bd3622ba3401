# SPDX-License-Identifier: MIT
subdir('runtime')

cuda_hooks = custom_target('cuda_hooks',
  input: 'cuda.spec',
  output: 'hooks.c',
  command: [
    make_hooks, '--include', 'libvgpu/cuda/direct/entry.h', '@INPUT@', '@OUTPUT@',
  ],
)

shared_library('cuda',
  'context.c', 'entry.c', 'init.c', 'join.c', 'kernel.c', 'submit.c',
  'memory/array.c', 'memory/graph.c',
  'memory/ledger.c', 'memory/memory.c', 'memory/pool.c',
  'memory/virtual.c',
  'partition/green.c', 'partition/partition.c',
  'pipes/stages.c',
  'rewrite/module.c', 'rewrite/tally.c',
  'runtime/callers.c', 'runtime/reclaim.c', 'runtime/survey.c',
  'runtime/capture.c', 'runtime/paging.c', 'runtime/process.c',
  'runtime/steering.c', 'runtime/throttle.c',
  cuda_hooks, direct_handlers,
  dependencies: [
    cards_dep, cuda_driver_dep, headroom_dep, nvidia_dep, partition_dep,
    pipes_dep, rewrite_dep,
  ],
  link_depends: absent['cuda'],
  link_args: [front_args, absent['cuda'].full_path()],
  gnu_symbol_visibility: 'hidden',
  soversion: 1,
  install: true,
  install_dir: cuda_dir,
  install_rpath: front_rpath,
)
