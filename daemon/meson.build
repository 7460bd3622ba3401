# SPDX-License-Identifier: MIT
subdir('sensors')
subdir('vgpud')
subdir('vgpuctl')
subdir('worker')
