# SPDX-License-Identifier: MIT
subdir('kubernetes')
subdir('mig')
subdir('probe')
subdir('relay')
subdir('sensors')
subdir('vgpud')
subdir('vgpuctl')
subdir('worker')
