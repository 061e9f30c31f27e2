{{- /* Values that are reused from an earlier release have no `fleet`. */}}
{{- $fleet := .Values.fleet | default dict }}
{{- $name := print (include "berth.name" .) "-fleet" }}
{{- if or $fleet.role $fleet.subjects -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # RBAC cannot confine this to the agents: it allows a GET of any pod in the namespace.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
{{- end }}
{{- if $fleet.subjects }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: {{- toYaml $fleet.subjects | nindent 2 }}
{{- end }}
{{- end }}
