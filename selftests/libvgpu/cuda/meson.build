# SPDX-License-Identifier: MIT
# They have the vendor's names, as the libraries that ours stand before do.
shared_library('cuda',
  'fake.c', 'fake_card.c', 'fake_data.c', 'fake_graph.c', 'fake_group.c', 'fake_kernel.c', 'fake_memory.c',
  'fake_checkpoint.c', 'fake_probe.c', 'fake_rm.c', 'fake_virtual.c',
  include_directories: top,
  # It has no locks, and is not under test. A checkpoint hears of every call.
  c_args: ['-fno-sanitize=thread', '-finstrument-functions'],
  # It calls its own ioctl() through an import, as the real one calls libc's.
  link_args: ['-Wl,-Bsymbolic', '-Wl,--export-dynamic-symbol=ioctl'],
  soversion: 1,
)
shared_library('nvidia-ml', 'fake_mig.c', 'fake_nvml.c', 'fake_use.c',
  include_directories: top,
  soversion: 1,
)

executable('test_checkpoint_steps', 'test_checkpoint_steps.c',
  dependencies: [cmocka_dep, cuda_driver_dep],
)
