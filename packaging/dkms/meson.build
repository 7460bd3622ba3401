# SPDX-License-Identifier: MIT
# A source tree for each module, as DKMS takes it.
foreach name, parts : {'vgpu': ['host', 'core'], 'vgpu-guest': ['guest']}
  tree = 'src' / name + '-' + meson.project_version()
  install_data('../../Kbuild', install_dir: tree)
  install_data('../../kmod/compat.h', '../../kmod/port.h',
    install_dir: tree / 'kmod')
  foreach part : parts + ['uapi']
    install_subdir('../../kmod' / part, install_dir: tree / 'kmod',
      exclude_files: 'meson.build')
  endforeach
  install_data(
    configure_file(input: name + '.conf', output: name + '.conf',
      configuration: {'version': meson.project_version()}),
    install_dir: tree,
    rename: 'dkms.conf',
  )
endforeach
install_data('../../kmod/core/channel/activity.h',
  '../../kmod/core/channel/channel.h',
  install_dir: 'src/vgpu-guest-' + meson.project_version() / 'kmod/core/channel')
