# SPDX-License-Identifier: MIT
transport_dep = declare_dependency(
  dependencies: [rights_dep, wire_dep],
  link_with: static_library('transport',
    'chardev.c', 'discover.c', 'endpoint.c', 'huge.c', 'serve.c', 'socket.c',
    dependencies: wire_dep,
    gnu_symbol_visibility: 'hidden',
  ),
)
