# SPDX-License-Identifier: MIT
apiVersion: v2
name: vgpu
description: Offers each node's vGPUs to pods
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.31.0-0"
