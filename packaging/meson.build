# SPDX-License-Identifier: MIT
install_data('grafana/vgpu.json', 'prometheus/vgpu-alerts.yml',
  install_dir: get_option('datadir') / 'vgpu',
  preserve_path: true,
)
