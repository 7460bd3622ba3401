# SPDX-License-Identifier: MIT
executable('test_stream', 'test_stream.c', dependencies: [cmocka_dep, wire_dep])
