{{/* The config file, as YAML. */}}
{{- define "berth.config" }}
{{- $owners := dict
  "mode" "set the value mode"
  "repair" "set the value repair"
  "policies" "set the value policies"
  "devices" "set the value devices"
  "cpu_resource" "set the value cpuResource"
  "profiles" "set the value profiles"
  "kubelet_socket" "set kubelet.root"
  "kubelet_max_reply" "set kubelet.maxReplyMiB"
  "runtime_socket" "set runtime.enabled and runtime.socket"
  "nri_socket" "set nri.enabled and nri.socket"
  "steer_interrupts" "set noise.steerInterrupts"
  "irq_dir" "set noise.steerInterrupts"
  "nvml" "set nvml.enabled"
  "publish_topology" "set publish.topology"
  "publish_labels" "set publish.labels"
  "publish_events" "set publish.events"
  "feature_file" "set publish.featureFile"
  "read_node_labels" "set readNodeLabels"
  "watch_api" "set api.watch"
  "refusal_events" "set api.refusalEvents"
  "api_server" "set api.server"
  "kubeconfig" "set api.kubeconfigSecret"
  "listen" "set port"
  "state_dir" "set stateDir"
  "socket" "set stateDir"
  "host_root" "the host's folders are under /host"
  "topology" "each pod reads its own node"
  "node_name" "each pod takes its Node's name"
}}
{{- $file := omit (.Values.config | default dict) "plugin_dir" }}
{{- range $key, $_ := $file }}
  {{- with get $owners $key }}
    {{- fail (printf "config.%s belongs to the chart: %s" $key .) }}
  {{- end }}
{{- end }}
{{- if and (ne .Values.mode "observe") (not .Values.policies) }}
  {{- fail (printf "mode %s needs policies, such as --set 'policies[0].policy=closest'" .Values.mode) }}
{{- end }}
{{- range $key := list "policies" "devices" "profiles" }}
  {{- with get $.Values $key }}
    {{- $_ := set $file $key . }}
  {{- end }}
{{- end -}}
{{- toYaml $file -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "berth.config" . | nindent 4 }}
