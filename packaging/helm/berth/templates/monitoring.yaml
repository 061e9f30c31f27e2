{{- $rule := .Values.prometheusRule | default dict }}
{{- if $rule.enabled }}
{{- $packaged := "file:///usr/share/doc/berth/docs/monitoring.md" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge dict ($rule.labels | default dict) (include "berth.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | replace $packaged ($rule.runbookUrl | default $packaged) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- $dashboard := .Values.dashboard | default dict }}
{{- if $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "berth.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge dict ($dashboard.labels | default dict) (include "berth.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  berth.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
