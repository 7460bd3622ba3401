# SPDX-License-Identifier: MIT
subdir('wire')
subdir('transport')
subdir('gate')
subdir('rewrite')
subdir('control')
subdir('line')
subdir('opencl')
subdir('cuda')
