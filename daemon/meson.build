# SPDX-License-Identifier: MIT
subdir('mig')
subdir('sensors')
subdir('vgpud')
subdir('vgpuctl')
subdir('worker')
