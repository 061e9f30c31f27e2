{{- /* RBAC can limit the account neither to its own node nor to some fields of a Node. */}}
{{- $needs := include "berth.needs" . | fromYaml }}
{{- if and $needs.token (ne (toString .Values.api.admissionPolicy) "false") }}
{{- range $feature := list "labels" "topology" }}
{{- if get $.Values.publish $feature }}
{{- if semverCompare "<1.30.0-0" $.Capabilities.KubeVersion.Version }}
  {{- fail (printf "publish.%s lets each agent write about any node, and confining that takes Kubernetes 1.30; to accept it, set api.admissionPolicy=false" $feature) }}
{{- end }}
{{- $name := printf "%s-%s" (include "berth.name" $) $feature }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- if eq $feature "labels" }}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
      {{- else }}
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
      {{- end }}
  matchConditions:
    - name: is-berth
      expression: request.userInfo.username == "system:serviceaccount:{{ $.Release.Namespace }}:{{ include "berth.account" $ }}"
  validations:
    # A pod's token names its node. One that was issued by hand need not.
    - message: Berth may write only about its own node
      reason: Forbidden
      expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]).all(node, node == request.name)
    {{- if eq $feature "labels" }}
    - message: Berth may change only the labels under berth.dev/
      reason: Forbidden
      expression: >-
        [object, oldObject].all(side, side.metadata.?labels.orValue({}).all(key,
          key.startsWith("berth.dev/") || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])) &&
        object.?spec == oldObject.?spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
