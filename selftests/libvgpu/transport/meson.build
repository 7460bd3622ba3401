# SPDX-License-Identifier: MIT
executable('test_rights', 'test_rights.c',
  dependencies: [cmocka_dep, transport_dep],
)
executable('test_huge', 'test_huge.c',
  dependencies: [cmocka_dep, transport_dep],
)
