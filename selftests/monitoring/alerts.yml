# SPDX-License-Identifier: MIT
# For "promtool test rules". Each alert has a series that must fire it, and a
# near miss that must not.
rule_files:
  - ../../packaging/prometheus/vgpu-alerts.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="vgpu",instance="a"}', values: 0x5}
      - {series: 'up{job="vgpu",instance="b"}', values: 1 1 1 1 0 0}
      - {series: 'up{job="other"}', values: 0x5}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuDaemonDown",alertstate="firing",severity="critical",job="vgpu",instance="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_device_faults_total{device="a"}', values: 0x15 1x5}
      - {series: 'vgpu_device_faults_total{device="b"}', values: 0 3x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuFaults",alertstate="firing",severity="warning",device="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_memory_used_bytes{vgpu="a"}', values: 96x20}
      - {series: 'vgpu_memory_limit_bytes{vgpu="a"}', values: 100x20}
      - {series: 'vgpu_memory_used_bytes{vgpu="b"}', values: 94x20}
      - {series: 'vgpu_memory_limit_bytes{vgpu="b"}', values: 100x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuMemoryNearQuota",alertstate="firing",severity="info",vgpu="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="a",le="0.262144"}', values: 0+90x20}
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="a",le="1.048576"}', values: 0+100x20}
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="a",le="+Inf"}', values: 0+100x20}
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="b",le="0.262144"}', values: 0+995x20}
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="b",le="1.048576"}', values: 0+1000x20}
      - {series: 'vgpu_lease_wait_seconds_bucket{vgpu="b",le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuLongWaits",alertstate="firing",severity="warning",vgpu="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_profile_available{device="a",profile="big"}', values: 0x35}
      - {series: 'vgpu_profile_available{device="a",profile="small"}', values: 0x35}
      - {series: 'vgpu_profile_available{device="b",profile="big"}', values: 0x35}
      - {series: 'vgpu_profile_available{device="b",profile="small"}', values: 1x35}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuDeviceFull",alertstate="firing",severity="info",device="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_device_temperature_celsius{device="a"}', values: 86x10}
      - {series: 'vgpu_device_temperature_celsius{device="b"}', values: 85x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuDeviceHot",alertstate="firing",severity="warning",device="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_device_info{sandboxed="false"}', values: 1x15}
      - {series: 'vgpu_device_info{sandboxed="true"}', values: 1x15}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuWorkersUnsandboxed",alertstate="firing",severity="warning",sandboxed="false"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_daemon_problems{instance="a"}', values: 2x15}
      - {series: 'vgpu_daemon_problems{instance="b"}', values: 0x9 1x6}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuNeedsAttention",alertstate="firing",severity="warning",instance="a"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'vgpu_daemon_reload_success{instance="a"}', values: 0x15}
      - {series: 'vgpu_daemon_reload_success{instance="b"}', values: 0x9 1x6}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="VgpuReloadFailed",alertstate="firing",severity="warning",instance="a"}', value: 1}
