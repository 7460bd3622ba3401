# SPDX-License-Identifier: MIT
subdir('mig')
subdir('relay')
subdir('sensors')
subdir('vgpud')
subdir('vgpuctl')
subdir('worker')
