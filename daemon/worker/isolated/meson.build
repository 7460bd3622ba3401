# SPDX-License-Identifier: MIT
claim_sources = files('claim.c', 'tables.c')
isolated_backend_sources = claim_sources + files(
  'addresses.c', 'alloc.c', 'backend.c', 'backing.c', 'call.c', 'card.c',
  'debt.c', 'doorbell.c', 'escape.c', 'export.c', 'node.c',
  'passing.c', 'placeholder.c', 'placement.c', 'registry.c', 'share.c',
  'sibling.c', 'uvm.c', 'version.c', 'visible.c',
)

allowed_calls = custom_target('allowed_calls',
  input: 'allowed.txt',
  output: 'allowed.c',
  command: [find_program('make_allowed.py'), '@INPUT@', '@OUTPUT@'],
)
