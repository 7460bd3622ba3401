# SPDX-License-Identifier: MIT
# Built from packaging/kubernetes/Containerfile, and pushed where nodes find it.
image: ""
imagePullSecrets: []

# The nodes on which vgpud runs.
nodeSelector:
  vgpu.io/enabled: "true"
tolerations: []

kubeletDir: /var/lib/kubelet
runtimeDir: /run/vgpu
