# SPDX-License-Identifier: MIT
isolated_backend_sources = files(
  'alloc.c', 'backend.c', 'backing.c', 'call.c', 'card.c', 'visible.c',
  'debt.c', 'doorbell.c', 'escape.c', 'export.c', 'node.c', 'passing.c',
  'placeholder.c', 'placement.c', 'registry.c', 'share.c', 'sibling.c', 'uvm.c',
  'version.c',
)

allowed_calls = custom_target('allowed_calls',
  input: 'allowed.txt',
  output: 'allowed.c',
  command: [find_program('make_allowed.py'), '@INPUT@', '@OUTPUT@'],
)
