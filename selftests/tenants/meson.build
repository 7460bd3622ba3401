# SPDX-License-Identifier: MIT
executable('vgpu-hold', 'hold.c', dependencies: test_device_dep)
