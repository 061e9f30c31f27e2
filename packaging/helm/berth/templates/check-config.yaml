{{- /* A running agent keeps its old config if the new one is bad, but a new pod would not start. */}}
{{- $config := include "berth.config" . }}
{{- if and .Release.IsUpgrade (ne (toString .Values.checkConfig) "false") (or (ne $config "{}") .Values.extraEnv .Values.cpuResource) }}
{{- $name := print (include "berth.name" .) "-check" }}
{{- /* It only prefers the agents' nodes, which may all have a taint that it does not tolerate. */}}
{{- $values := deepCopy .Values }}
{{- $selector := .Values.nodeSelector | default dict }}
{{- $expressions := list }}
{{- range $key, $value := $selector }}
  {{- $expressions = append $expressions (dict "key" $key "operator" "In" "values" (list (toString $value))) }}
{{- end }}
{{- $preferred := ternary list (list (dict "weight" 100 "preference" (dict "matchExpressions" $expressions))) (empty $expressions) }}
{{- $_ := set $values "nodeSelector" (pick $selector "kubernetes.io/os" "kubernetes.io/arch") }}
{{- $nodeAffinity := dict "preferredDuringSchedulingIgnoredDuringExecution" $preferred }}
{{- /* Of the affinity, it keeps what the image may need. */}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := list }}
{{- range dig "nodeAffinity" $required "nodeSelectorTerms" list (.Values.affinity | default dict) }}
  {{- $platform := list }}
  {{- range .matchExpressions }}
    {{- if has .key (list "kubernetes.io/os" "kubernetes.io/arch") }}
      {{- $platform = append $platform . }}
    {{- end }}
  {{- end }}
  {{- if $platform }}
    {{- $terms = append $terms (dict "matchExpressions" $platform) }}
  {{- end }}
{{- end }}
{{- if $terms }}
  {{- $_ = set $nodeAffinity $required (dict "nodeSelectorTerms" $terms) }}
{{- end }}
{{- $_ = set $values "affinity" (dict "nodeAffinity" $nodeAffinity) }}
{{- /* A Secret that a variable comes from may be made by this very upgrade. */}}
{{- $variables := list }}
{{- range .Values.extraEnv }}
  {{- if not .valueFrom }}
    {{- $variables = append $variables . }}
  {{- end }}
{{- end }}
{{- $_ = set $values "extraEnv" $variables }}
{{- $anywhere := dict "Values" $values "Release" .Release "Chart" .Chart "Capabilities" .Capabilities }}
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
    {{- include "berth.jobPod" (dict "root" $anywhere "name" "berth-check") | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: check
          {{- include "berth.image" . | nindent 10 }}
          args: [config, check, /etc/berth/config.yaml]
          env:
            {{- /* Not the flag, which an older image would refuse. */}}
            - {name: BERTH_WITH_ENVIRONMENT, value: "true"}
            {{- include "berth.env" $anywhere | nindent 12 }}
          {{- include "berth.jobContainer" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
{{- end }}
