# SPDX-License-Identifier: MIT
# Prometheus's alerts for vgpu. The first expects the scrape job to be "vgpu".
groups:
  - name: vgpu
    rules:
      - alert: VgpuDaemonDown
        expr: up{job="vgpu"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "vgpud on {{ $labels.instance }} does not answer"
          description: "New programs cannot start on its vGPUs. Run 'vgpuctl doctor' there."

      - alert: VgpuNeedsAttention
        expr: vgpu_daemon_problems > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "vgpud on {{ $labels.instance }} has a problem"
          description: "A vGPU is missing, a state file is damaged, or a setting is not in effect. 'vgpuctl doctor' says which."

      - alert: VgpuReloadFailed
        expr: vgpu_daemon_reload_success == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "vgpud on {{ $labels.instance }} refused its configuration"
          description: "It runs on the old one, and would not start again. 'vgpud --check' names the line."

      - alert: VgpuFaults
        expr: increase(vgpu_device_faults_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Workers on {{ $labels.device }} died, hung or did not start"
          description: "Their programs got a device error. 'vgpuctl events' names the vGPUs."

      - alert: VgpuMemoryNearQuota
        expr: vgpu_memory_used_bytes / vgpu_memory_limit_bytes > 0.95
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.vgpu }} has nearly filled its quota"
          description: "Further allocations may fail. 'vgpuctl set --memory' raises the quota."

      - alert: VgpuLongWaits
        expr: histogram_quantile(0.99, rate(vgpu_lease_wait_seconds_bucket[5m])) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.vgpu }} waits over half a second for {{ $labels.device }}"
          description: "Raise its weight or priority, or move a neighbour."

      - alert: VgpuDeviceFull
        expr: max without (profile) (vgpu_profile_available) == 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "No further vGPU fits on {{ $labels.device }}"
          description: "'vgpuctl list' shows what holds it."

      - alert: VgpuDeviceHot
        expr: vgpu_device_temperature_celsius > 85
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} is over 85 C"
          description: "The card may be slowing itself down. Check its cooling."

      - alert: VgpuWorkersUnsandboxed
        expr: vgpu_device_info{sandboxed="false"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Workers on {{ $labels.device }} run without their sandbox"
          description: "A tenant can reach what vgpud can. 'vgpuctl doctor' says how to mend that."
