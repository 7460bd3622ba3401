# SPDX-License-Identifier: MIT
executable('test_segv', 'test_segv.c', segv_source,
  include_directories: top,
  dependencies: cmocka_dep,
  override_options: ['b_sanitize=none'],
)
executable('timers', 'timers.c', override_options: ['b_sanitize=none'])
shared_module('fork_timer', 'fork_timer.c',
  link_args: ['-Wl,-z,initfirst'],
  override_options: ['b_sanitize=none'],
)
