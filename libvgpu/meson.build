# SPDX-License-Identifier: MIT
subdir('wire')
subdir('transport')
subdir('gate')
subdir('control')
subdir('line')
subdir('opencl')
subdir('cuda')
