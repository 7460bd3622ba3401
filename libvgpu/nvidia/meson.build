# SPDX-License-Identifier: MIT
nvml_dep = declare_dependency(
  include_directories: top,
  link_with: static_library('nvml-loader', 'library.c', 'nvml.c',
    include_directories: top,
    gnu_symbol_visibility: 'hidden',
  ),
)

nvidia_dep = declare_dependency(
  dependencies: [nvml_dep, gate_dep, threads],
  link_with: static_library('nvidia',
    'branch.c', 'calls.c', 'controls.c', 'demand.c', 'groups.c', 'handles.c',
    'import.c', 'mappings.c', 'marks.c', 'monitor.c', 'objects.c',
    'residency.c', 'rings.c', 'rm.c', 'steerer.c', 'video.c', 'vidmem.c',
    dependencies: gate_dep,
    gnu_symbol_visibility: 'hidden',
  ),
)
