{{/* For a container that needs no right at all. OpenShift chooses the user itself. */}}
{{- define "berth.unprivileged" -}}
{{- if not (include "berth.needs" . | fromYaml).openshift -}}
runAsNonRoot: true
runAsUser: 65534
runAsGroup: 65534
{{ end -}}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The beginning of a hook's pod template. It takes `root`, and a `name` for the pod's label. */}}
{{- define "berth.jobPod" -}}
{{- $v := .root.Values -}}
{{- $tolerations := $v.uninstall.tolerations | default list -}}
{{- range $v.tolerations -}}
  {{- if .key -}}
    {{- $tolerations = append $tolerations . -}}
  {{- end -}}
{{- end -}}
metadata:
  {{- /* Another name, or the DaemonSet would adopt the pod. */}}
  labels: {{- merge (dict "app.kubernetes.io/name" .name) (include "berth.selector" .root | fromYaml) ($v.podLabels | default dict) ($v.commonLabels | default dict) | toYaml | nindent 4 }}
  {{- with $v.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "berth.pod" .root | nindent 2 }}
  {{- with $tolerations }}
  tolerations: {{- uniq . | toYaml | nindent 4 }}
  {{- end }}
  restartPolicy: Never
{{- end }}

{{- define "berth.jobContainer" -}}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 128Mi}
securityContext: {{- include "berth.unprivileged" . | nindent 2 }}
{{- end }}
