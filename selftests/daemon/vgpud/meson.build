# SPDX-License-Identifier: MIT
executable('test_config', 'test_config.c',
  dependencies: [vgpud_config_dep, cmocka_dep],
)
