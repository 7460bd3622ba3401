# SPDX-License-Identifier: MIT
subdir('wire')
subdir('transport')
subdir('gate')
subdir('control')
subdir('opencl')
subdir('cuda')
