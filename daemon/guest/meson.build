# SPDX-License-Identifier: MIT
executable('vgpu-guest-setup',
  'cdi.c', 'front.c', 'main.c', 'names.c', 'publish.c', 'source.c', 'store.c',
  client_sources, edits_source,
  dependencies: [base_dep, transport_dep, threads],
  install: true,
)
