# SPDX-License-Identifier: MIT
executable('claim-pod', 'claim_pod.c', kubelet_messages,
  objects: device_plugin.extract_objects(
    'annotation.c', 'api.c', 'claim.c', 'resource.c',
  ),
  dependencies: device_plugin_deps,
)
