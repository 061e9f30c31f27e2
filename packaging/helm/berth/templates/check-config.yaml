{{- /* A running agent keeps its old config if the new one is bad, but a new pod would not start. */}}
{{- $config := include "berth.config" . }}
{{- if and .Release.IsUpgrade (ne (toString .Values.checkConfig) "false") (ne $config "{}") }}
{{- $name := print (include "berth.name" .) "-check" }}
{{- range $weight, $kind := list "ConfigMap" "Job" }}
---
apiVersion: {{ ternary "batch/v1" "v1" (eq $kind "Job") }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: {{ quote $weight }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- if eq $kind "ConfigMap" }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
{{- end }}
{{- end }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  # One that failed stays for its log, which names the mistakes.
  ttlSecondsAfterFinished: 3600
  template:
    {{- include "berth.jobPod" (dict "root" . "name" "berth-check") | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: check
          {{- include "berth.image" . | nindent 10 }}
          args: [config, check, /etc/berth/config.yaml]
          {{- include "berth.jobContainer" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
{{- end }}
