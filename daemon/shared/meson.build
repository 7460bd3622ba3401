# SPDX-License-Identifier: MIT
# What vgpud and vgpu-mediator have in common.
topology_source = files('topology.c') # the worker's too
confine_source = files('confine.c') # for vgpu-relay and vgpu-vfio
edits_source = files('edits.c') # vgpu-guest-setup's too
shared_needs = [
  control_dep, core_dep, threads, uuid_dep,
  dependency('libevent'), dependency('libnl-genl-3.0'),
]
shared_dep = declare_dependency(
  link_with: static_library('daemon-shared',
    'attr.c', 'listener.c', 'log.c', 'pass.c', 'process.c', edits_source,
    topology_source,
    dependencies: shared_needs,
  ),
  dependencies: shared_needs,
)
