# SPDX-License-Identifier: MIT
executable('test_estimate', 'test_estimate.c',
  dependencies: [cmocka_dep, gate_dep],
)
