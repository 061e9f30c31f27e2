{{- $v := .Values }}
{{- $needs := include "berth.needs" . | fromYaml }}
{{- $host := include "berth.distribution" . | fromYaml }}
{{- $dirs := include "berth.hostDirs" . | fromYaml }}
{{- $hidden := ternary $v.kubelet.hide list $needs.kubeletFiles }}
{{- $hidePki := and $needs.kubeletFiles (ne (toString $v.kubelet.hidePki) "false") }}
{{- if $hidePki }}
  {{- $hidden = append ($hidden | default list) "pki" | uniq }}
{{- end }}
{{- $strategy := $v.updateStrategy | default dict }}
{{- $seLinux := $v.seLinuxOptions | default (ternary (dict "type" "spc_t") dict $needs.openshift) }}
{{- $kubeconfig := and $needs.api $v.api.kubeconfigSecret -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "berth.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with $needs.leaves }}
  annotations:
    {{- /* For NOTES.txt, at the next upgrade. */}}
    berth.dev/leaves: {{ join "," . }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  {{- with $v.minReadySeconds }}
  minReadySeconds: {{ int . }}
  {{- end }}
  updateStrategy:
    type: {{ $strategy.type | default "RollingUpdate" }}
    {{- if ne ($strategy.type | default "") "OnDelete" }}
    rollingUpdate:
      # Two agents cannot share a node's sockets and ledger.
      maxSurge: 0
      maxUnavailable: {{ dig "rollingUpdate" "maxUnavailable" $v.maxUnavailable $strategy }}
    {{- end }}
  template:
    metadata:
      labels: {{- merge (include "berth.selector" . | fromYaml) ($v.podLabels | default dict) ($v.commonLabels | default dict) | toYaml | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "berth.pod" . | nindent 6 }}
      {{- with $v.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      automountServiceAccountToken: {{ $needs.token }}
      {{- /* Always named: if it were left out, an upgrade would keep the earlier one. */}}
      serviceAccountName: {{ ternary (include "berth.account" .) "default" $needs.account }}
      {{- if $needs.hostPID }}
      hostPID: true
      {{- end }}
      terminationGracePeriodSeconds: 10
      {{- if $hidePki }}
      {{- /* A cover needs a folder to lie on. The kubelet creates this volume's only if some container mounts it. */}}
      initContainers:
        - name: create-pki
          {{- include "berth.image" . | nindent 10 }}
          args: [--version]
          resources:
            requests: {{- toYaml $v.resources.requests | nindent 14 }}
            limits: {memory: {{ get ($v.resources.limits | default dict) "memory" | default (include "berth.memoryLimit" .) }}}
          securityContext: {{- include "berth.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: pki, mountPath: /pki, readOnly: true}
      {{- end }}
      containers:
        - name: berth
          {{- include "berth.image" . | nindent 10 }}
          {{- /* The uninstall hook replaces the first argument of the first container. */}}
          args: [run, --config=/etc/berth/config.yaml]
          env:
            {{- include "berth.env" . | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ int $v.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {{- toYaml $v.resources.requests | nindent 14 }}
            limits: {{- merge dict ($v.resources.limits | default dict) (dict "memory" (include "berth.memoryLimit" .)) | toYaml | nindent 14 }}
          securityContext:
            # The kubelet's socket is root's.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            {{- if $v.nvml.enabled }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              {{- if $v.migratePages }}
              add: [SYS_NICE, SYS_PTRACE]
              {{- end }}
            {{- /* The runtimes' filters refuse migrate_pages. */}}
            seccompProfile: {type: {{ if $v.migratePages }}Unconfined{{ else }}RuntimeDefault{{ end }}}
            {{- end }}
            {{- with $seLinux }}
            seLinuxOptions: {{- toYaml . | nindent 14 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
            - {name: state, mountPath: /var/lib/berth}
            {{- if $kubeconfig }}
            - {name: kubeconfig, mountPath: /etc/berth-api, readOnly: true}
            {{- end }}
            {{- range $path, $dir := $dirs }}
            - name: {{ include "berth.volumeName" $path }}
              mountPath: /host{{ $path }}
              {{- if not $dir.write }}
              readOnly: true
              {{- end }}
              {{- if $dir.follow }}
              mountPropagation: {{ $v.mountPropagation }}
              {{- else if and (not $dir.write) (semverCompare ">=1.30.0-0" $.Capabilities.KubeVersion.Version) }}
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
            {{- range $hidden }}
            - {name: cover, mountPath: /host{{ $host.root }}/{{ . }}, readOnly: true}
            {{- end }}
            {{- with $v.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "berth.name" . }}}
        - name: state
          hostPath: {path: {{ $v.stateDir }}, type: DirectoryOrCreate}
        {{- if $kubeconfig }}
        - name: kubeconfig
          secret: {secretName: {{ quote $kubeconfig }}}
        {{- end }}
        {{- range $path, $dir := $dirs }}
        - name: {{ include "berth.volumeName" $path }}
          hostPath: {path: {{ $path }}, type: {{ if $dir.file }}File{{ else }}Directory{{ end }}{{ if $dir.create }}OrCreate{{ end }}}
        {{- end }}
        {{- if $hidden }}
        - name: cover
          emptyDir: {}
        {{- end }}
        {{- if $hidePki }}
        - name: pki
          hostPath: {path: {{ $host.root }}/pki, type: DirectoryOrCreate}
        {{- end }}
        {{- with $v.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
