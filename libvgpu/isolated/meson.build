# SPDX-License-Identifier: MIT
# For each function of entry.c, the names of libc's that it takes. The last is the
# one that our own code uses, which goes to system.c.
stand_ins = {
  'close': ['close'], 'ioctl': ['ioctl'], 'mmap': ['mmap', 'mmap64'],
  'munmap': ['munmap'], 'open': ['open', 'open64'],
  'openat': ['openat', 'openat64'], 'poll': ['poll'],
  'pthread_attr_setsigmask_np': ['pthread_attr_setsigmask_np'],
  'sigaction': ['sigaction'], 'signal': ['bsd_signal', 'ssignal', 'signal'],
  'sigprocmask': ['sigprocmask'],
  'sysv_signal': ['__sysv_signal', 'sysv_signal'],
  'timer_create': ['timer_create'],
}
# Our own threads must not block SIGSEGV either.
stand_in_args = ['-Wl,--defsym=pthread_sigmask=entry_pthread_sigmask']
foreach function, names : stand_ins
  foreach name : names
    stand_in_args += '-Wl,--defsym=@0@=entry_@1@'.format(name, function)
  endforeach
  stand_in_args += '-Wl,--wrap=' + names[-1]
endforeach

segv_source = files('segv.c') # a test's too

# It takes the place of the other libvgpu-preload.so, and so has its name.
shared_library('vgpu-preload',
  'entry.c', 'events.c', 'files.c', 'heir.c', 'hold.c', 'loans.c', 'maps.c',
  'pieces.c', 'session.c', 'swap.c', 'system.c', 'threads.c',
  'trap.c', 'watched.c',
  segv_source, client_sources, preload_sources,
  dependencies: [cards_dep, headroom_dep],
  # ThreadSanitizer calls our stand-ins while it sets itself up.
  c_args: ['-fno-sanitize=thread'],
  link_args: [
    # Binding a name takes more stack than a signal's handler may have.
    '-Wl,-z,now',
    stand_in_args, '-Wl,-z,nodelete', '-Wl,--exclude-libs,ALL',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'vgpu/isolated',
)
