# SPDX-License-Identifier: MIT
# Sources, since a fuzzer links them to a transport of its own.
line_sources = files('copier.c', 'heap.c', 'line.c', 'open.c')
