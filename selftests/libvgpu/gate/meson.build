# SPDX-License-Identifier: MIT
executable('test_estimate', 'test_estimate.c',
  dependencies: [cmocka_dep, gate_dep],
)
executable('test_gate', 'test_gate.c', dependencies: [cmocka_dep, gate_dep])
executable('test_plan', 'test_plan.c', dependencies: [cmocka_dep, gate_dep])
executable('test_stages', 'test_stages.c', dependencies: [cmocka_dep, gate_dep])
