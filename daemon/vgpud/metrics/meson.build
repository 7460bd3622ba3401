# SPDX-License-Identifier: MIT
metrics_sources = files(
  'devices.c', 'http.c', 'metrics.c', 'sensors.c', 'series.c', 'tally.c',
  'vgpus.c', 'visitors.c',
)
