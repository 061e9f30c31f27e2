{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- $cidrs := $policy.apiServerCidrs | default list }}
{{- if not $cidrs }}
  {{- range (lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes").endpoints }}
    {{- range .addresses }}
      {{- $cidrs = append $cidrs (print . (ternary "/128" "/32" (contains ":" .))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if not $cidrs }}
  {{- fail "the API server's addresses cannot be looked up; set networkPolicy.apiServerCidrs" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ int .Values.port }}
      from:
        {{- range $cidrs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
        # Managed control planes reach pods through these.
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: konnectivity-agent}}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {app: konnectivity-agent}}
        {{- with $policy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
