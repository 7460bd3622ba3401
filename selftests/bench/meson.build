# SPDX-License-Identifier: MIT
# These reach a device through the system's loader, as any OpenCL program does.
opencl_loader = dependency('OpenCL', required: false, disabler: true)
test_device_dep = declare_dependency(
  link_with: static_library('test-device', 'device.c',
    include_directories: top,
    dependencies: opencl_loader,
  ),
  include_directories: top,
  dependencies: opencl_loader,
)

executable('vgpu-load', 'load.c', 'pattern.c', dependencies: test_device_dep)
executable('vgpu-measure', 'measure.c', dependencies: test_device_dep)
executable('vgpu-cuda-measure', 'cuda_measure.c',
  dependencies: [test_device_dep, dependency('libseccomp')],
)
# Its loops are the baseline, so they get all that the compiler can do.
executable('vgpu-offload', 'offload.c',
  c_args: ['-O3', '-ffast-math'],
  dependencies: [test_device_dep, threads, cc.find_library('m')],
)
executable('vgpu-shape', 'shape.c', dependencies: test_device_dep)
executable('vgpu-tls', 'tls.c', tls_sources,
  dependencies: [test_device_dep, relay_dep],
)
executable('vgpu-gemm', 'gemm.c',
  dependencies: [
    test_device_dep,
    cc.find_library('clblast', required: false, disabler: true),
  ],
)
