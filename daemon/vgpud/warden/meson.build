# SPDX-License-Identifier: MIT
warden_sources = files(
  'audit.c', 'census.c', 'memory.c', 'processors.c', 'warden.c',
)
