# SPDX-License-Identifier: MIT
project('vgpu', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'libdir=lib',
  ],
)

cc = meson.get_compiler('c')
# Programs find the libraries and each other from their own place.
lib_from_bin = '..' / get_option('libdir')
rpath = '$ORIGIN' / lib_from_bin

add_project_arguments(
  '-D_GNU_SOURCE',
  '-include', meson.project_source_root() / 'libvgpu/base/libc.h',
  '-DVGPU_VERSION="@0@"'.format(meson.project_version()),
  '-DVGPU_CPU="@0@"'.format(host_machine.cpu_family()),
  '-DVGPU_LIB_FROM_BIN="@0@"'.format(lib_from_bin),
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wvla',
  language: 'c',
)

top = include_directories('.')
threads = dependency('threads')

subdir('kmod/core')
subdir('libvgpu')
subdir('daemon')
subdir('packaging')
if get_option('tests')
  subdir('selftests')
endif
