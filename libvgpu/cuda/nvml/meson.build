# SPDX-License-Identifier: MIT
shared_library('nvidia-ml',
  'load.c', 'nvml.c', 'process.c', 'session.c', 'sieve.c',
  dependencies: cards_dep,
  link_depends: absent['nvml'],
  link_args: [front_args, absent['nvml'].full_path()],
  gnu_symbol_visibility: 'hidden',
  soversion: 1,
  install: true,
  install_dir: cuda_dir,
  install_rpath: '$ORIGIN/vendor:' + front_rpath, # see daemon/guest/front.h
)

executable('nvidia-smi', 'listing.c', 'smi.c',
  dependencies: [base_dep, cards_dep],
  install: true,
  install_dir: cuda_dir,
)
