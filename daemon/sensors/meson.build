# SPDX-License-Identifier: MIT
executable('vgpu-sensors',
  'main.c',
  dependencies: dependency('json-c'),
  install: true,
  install_dir: get_option('libdir') / 'vgpu',
)
