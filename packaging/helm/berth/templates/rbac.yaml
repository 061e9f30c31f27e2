{{- $needs := include "berth.needs" . | fromYaml }}
{{- $name := include "berth.name" . }}
{{- $account := .Values.serviceAccount | default dict }}
{{- if and $needs.account (ne (toString $account.create) "false") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "berth.account" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with $account.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if $needs.token }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  {{- if or $needs.node .Values.api.watch }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch{{ if .Values.publish.labels }}, get, patch{{ end }}]
  {{- end }}
  {{- if .Values.api.watch }}
  # RBAC cannot confine this to one node's pods. The agent asks only for its own.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  {{- end }}
  {{- if .Values.publish.topology }}
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, get, create, update, delete]
  {{- end }}
  {{- if or .Values.publish.events $needs.refusalEvents }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if and .Values.publish.events (not $needs.runtime) }}
  # An event needs its pod's UID, which otherwise comes from the runtime.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "berth.account" . | quote }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
