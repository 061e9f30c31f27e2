{{- define "berth.hookMetadata" -}}
name: {{ include "berth.name" .root }}-uninstall
namespace: {{ quote .root.Release.Namespace }}
labels: {{- include "berth.labels" .root | nindent 2 }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote .weight }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if (include "berth.needs" . | fromYaml).leaves }}
{{- $name := include "berth.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.hookMetadata" (dict "root" . "weight" 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "berth.hookMetadata" (dict "root" . "weight" 0) | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "berth.hookMetadata" (dict "root" . "weight" 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-uninstall}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-uninstall, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "berth.hookMetadata" (dict "root" . "weight" 2) | nindent 2 }}
spec:
  backoffLimit: 0
  # One that cannot be scheduled must not start long after Helm has given up.
  activeDeadlineSeconds: {{ int .Values.uninstall.deadlineSeconds }}
  # One that failed stays for its log.
  ttlSecondsAfterFinished: 3600
  template:
    {{- include "berth.jobPod" (dict "root" . "name" "berth-uninstall") | nindent 4 }}
      serviceAccountName: {{ $name }}-uninstall
      containers:
        - name: uninstall
          {{- include "berth.image" . | nindent 10 }}
          args:
            - uninstall
            - --daemon-set
            - {{ .Release.Namespace }}/{{ $name }}
            {{- with .Values.api.server }}
            - --api-server
            - {{ quote . }}
            {{- end }}
          {{- include "berth.jobContainer" . | nindent 10 }}
{{- end }}
