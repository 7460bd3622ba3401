# SPDX-License-Identifier: MIT
subdir('vgpud')
subdir('vgpuctl')
subdir('worker')
