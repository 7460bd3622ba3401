# SPDX-License-Identifier: MIT
# A test whose framework is missing is left out of the build, and selftests/run
# then reports it as failed. 'scripts/setup check' provides both.

cmocka_dep = dependency('cmocka', required: false, disabler: true)

harness_dir = run_command(
  'sh', '-c', 'printf %s "${XDG_CACHE_HOME:-$HOME/.cache}/vgpu/include"',
  check: true,
).stdout()
if import('fs').exists(harness_dir / 'kselftest_harness.h')
  harness_dep = declare_dependency(compile_args: ['-isystem', harness_dir])
else
  harness_dep = disabler()
endif

subdir('bench')
subdir('kmod/core')
subdir('tenants')
subdir('vms')
subdir('libvgpu/control')
subdir('daemon/kubernetes')
subdir('daemon/strays')
subdir('daemon/vgpud')
subdir('daemon/worker')
subdir('libvgpu/gate')
subdir('libvgpu/opencl')
subdir('libvgpu/partition')
subdir('libvgpu/pipes')
subdir('libvgpu/isolated')
subdir('libvgpu/preload')
subdir('libvgpu/transport')
subdir('libvgpu/wire')
subdir('libvgpu/cuda')
subdir('compare/graphics')
subdir('containers')
subdir('hostile')
subdir('rewrite')
subdir('fuzz')
