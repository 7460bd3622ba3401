# SPDX-License-Identifier: MIT
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-device-plugin
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: vgpu-device-plugin
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: {{ .Release.Name }}-device-plugin
      priorityClassName: system-node-critical
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: plugin
          image: {{ required "set 'image' to the plugin's image" .Values.image | quote }}
          args:
            - --node=$(NODE)
            - {{ join "," .Values.trustedNamespaces | printf "--trusted=%s" | quote }}
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          # It is root, for the sockets of the kubelet and of vgpud.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources}
            - {name: vgpu, mountPath: /run/vgpu}
      volumes:
        {{- range list "device-plugins" "pod-resources" }}
        - name: {{ . }}
          hostPath: {path: {{ printf "%s/%s" $.Values.kubeletDir . | quote }}, type: Directory}
        {{- end }}
        - name: vgpu
          hostPath: {path: {{ .Values.runtimeDir | quote }}, type: Directory}
