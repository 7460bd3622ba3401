# SPDX-License-Identifier: MIT
vgpud_config_dep = declare_dependency(
  sources: files('config.c'),
  dependencies: [control_common_dep, core_dep, dependency('inih')],
)

subdir('metrics')

vgpud = executable('vgpud',
  metrics_sources,
  'cdi.c', 'cuda.c', 'mps.c', 'pidns.c', 'publish.c',
  'userspace/activity.c', 'userspace/direct.c',
  'cache.c', 'caller.c', 'command.c', 'control.c', 'create.c', 'describe.c',
  'device.c', 'home.c', 'listener.c', 'log.c', 'main.c',
  'naming.c', 'probe.c', 'process.c', 'profile.c', 'roster.c', 'shortage.c',
  'temporary.c', 'tracer.c', 'worker.c',
  'kernel/attach.c', 'kernel/kernel.c', 'kernel/mdev.c', 'kernel/netlink.c',
  'kernel/parent.c', 'kernel/trace.c',
  'userspace/arbiter.c', 'userspace/call.c', 'userspace/channel.c',
  'userspace/client.c', 'userspace/tenant.c', 'userspace/trace.c',
  'userspace/window.c',
  c_args: '-DVGPU_CPU="@0@"'.format(host_machine.cpu_family()),
  dependencies: [
    vgpud_config_dep, threads, uuid_dep,
    dependency('libevent'), dependency('libnl-genl-3.0'),
  ],
  install: true,
  install_rpath: rpath,
)
install_man('../../Documentation/man/vgpud.8', '../../Documentation/man/vgpu.conf.5')
