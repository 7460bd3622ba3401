# SPDX-License-Identifier: MIT
executable('vgpuctl',
  'chart.c', 'main.c', 'manage.c', 'private.c', 'query.c', 'run.c', 'table.c',
  'trace.c',
  dependencies: [libvgpu_dep, control_common_dep],
  install: true,
  install_rpath: rpath,
)
install_man('../../Documentation/man/vgpuctl.1')
