# SPDX-License-Identifier: MIT
# Built from packaging/kubernetes/Containerfile, and pushed where nodes find it.
image: ""
imagePullSecrets: []

# The nodes on which vgpud runs.
nodeSelector:
  vgpu.io/enabled: "true"
tolerations: []

# Their pods' annotations may ask for more than their profile has, such as high
# priority. "*" is every namespace.
trustedNamespaces: []

kubeletDir: /var/lib/kubelet
runtimeDir: /run/vgpu
