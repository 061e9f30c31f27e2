{{/* Short enough for the hook's suffix to fit in a label value. */}}
{{- define "berth.name" -}}
{{- $base := .Values.nameOverride | default "berth" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $base) (contains $base .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "berth.account" -}}
{{- get (.Values.serviceAccount | default dict) "name" | default (include "berth.name" .) -}}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- with omit (.Values.commonLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/version" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* What the agent's pods and the hook's have in common. */}}
{{- define "berth.pod" -}}
{{- /* A Service's variables could be taken for BERTH_* settings. */ -}}
enableServiceLinks: false
{{- if .Values.hostNetwork }}
hostNetwork: true
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with include "berth.affinity" . | fromYaml }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The agent's environment. */}}
{{- define "berth.env" -}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: BERTH_NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- range $key, $value := include "berth.podSettings" . | fromYaml }}
{{- if $value }}
- {name: BERTH_{{ upper $key }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{- toYaml . | nindent 0 }}
{{- end }}
{{- end }}

{{/* A node must match one of the terms, so each of them gets the expressions against virtual nodes. */}}
{{- define "berth.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- if ne (toString .Values.avoidVirtualNodes) "false" -}}
  {{- $real := list (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
                    (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) -}}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity -}}
  {{- range $terms -}}
    {{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $real) -}}
  {{- end -}}
  {{- $_ := set $affinity "nodeAffinity" (set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms)) -}}
{{- end -}}
{{- toYaml $affinity -}}
{{- end }}

{{/* What the chosen features need, as YAML. `leaves` names what would outlast the pods. */}}
{{- define "berth.needs" -}}
{{- $v := .Values -}}
{{- $decides := ne $v.mode "observe" -}}
{{- $node := or $v.readNodeLabels $v.publish.topology $v.publish.labels -}}
{{- /* Values that are reused from an earlier release have no `noise`. YAML reads a bare on as true. */ -}}
{{- $noise := $v.noise | default dict -}}
{{- $steering := $noise.steerInterrupts | default "off" | toString | replace "true" "on" -}}
{{- $api := or $node $v.publish.events $v.api.watch -}}
runtime: {{ or $v.runtime.enabled $decides $v.repair false }}
nri: {{ and (eq $v.mode "enforce") (not (empty $v.nri.enabled)) }}
{{- /* Values that are reused from an earlier release have no `dra`. */}}
{{- $dra := get ($v.dra | default dict) "enabled" }}
cdi: {{ not (empty (or $v.devices $dra)) }}
kubeletFiles: {{ or $v.kubelet.files $dra $decides $v.publish.topology false }}
processes: {{ or $v.hostProcesses $v.nvml.enabled $noise.nameTasks false }}
hostPID: {{ or $v.nvml.enabled $v.migratePages $noise.nameTasks false }}
steering: {{ quote $steering }}
irqbalance: {{ and (eq $steering "on") (ne (toString $noise.irqbalance) "false") }}
node: {{ or $node false }}
refusalEvents: {{ and (or $v.api.watch false) (ne (toString $v.api.refusalEvents) "false") }}
api: {{ or $api false }}
{{- $token := and (or $api false) (empty $v.api.kubeconfigSecret) }}
{{- $openshift := or (eq ($v.kubelet.distribution | default "") "openshift") (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
token: {{ $token }}
openshift: {{ $openshift }}
account: {{ or $token $openshift (not (empty (get ($v.serviceAccount | default dict) "name"))) }}
leaves:
  {{- if eq $v.mode "enforce" }}
  - pins
  {{- end }}
  {{- if or $decides $v.repair }}
  - state
  {{- end }}
  {{- if eq $steering "on" }}
  - interrupts
  {{- end }}
  {{- range list "topology" "labels" "events" "featureFile" }}
  {{- if get $v.publish . }}
  - {{ . }}
  {{- end }}
  {{- end }}
  {{- if or $v.devices $v.cpuResource }}
  - devices
  {{- end }}
{{- end }}

{{/*
The settings that go with a mount or a permission, or need a restart, as YAML. They are in the pod's
environment and not in the file, so that no pod reloads into a feature that it is not equipped for.
*/}}
{{- define "berth.podSettings" -}}
{{- $v := .Values -}}
{{- $needs := include "berth.needs" . | fromYaml -}}
{{- $host := include "berth.distribution" . | fromYaml -}}
host_root: /host
listen: "[$(POD_IP)]:{{ int $v.port }}"
kubelet_socket: /host{{ $host.root }}/pod-resources/kubelet.sock
kubelet_max_reply: {{ int $v.kubelet.maxReplyMiB }}Mi
runtime_socket: {{ ternary (print "/host" $host.socket) "none" $needs.runtime }}
nri_socket: {{ ternary (print "/host" $v.nri.socket) "none" $needs.nri }}
mode: {{ $v.mode }}
repair: {{ $v.repair }}
{{- if ne $needs.steering "off" }}
steer_interrupts: {{ quote $needs.steering }}
{{- end }}
nvml: {{ $v.nvml.enabled }}
read_node_labels: {{ $v.readNodeLabels }}
watch_api: {{ $v.api.watch }}
{{- if and $v.api.watch (not $needs.refusalEvents) }}
refusal_events: "false"
{{- end }}
publish_topology: {{ $v.publish.topology }}
publish_labels: {{ $v.publish.labels }}
publish_events: {{ $v.publish.events }}
plugin_dir: {{ get ($v.config | default dict) "plugin_dir" | quote }}
{{- with $v.cpuResource }}
cpu_resource: {{ quote . }}
{{- end }}
{{- if $v.publish.featureFile }}
feature_file: /host{{ $v.publish.featureDir }}/berth
{{- end }}
{{- if $needs.api }}
api_server: {{ quote $v.api.server }}
{{- if $v.api.kubeconfigSecret }}
kubeconfig: /etc/berth-api/kubeconfig
{{- end }}
{{- end }}
{{- end }}

{{/*
The host's folders that are mounted under /host, as YAML, by path. Each is read-only unless it says
`write`, must exist unless it says `create`, and says `follow` if mounts come and go below it.
One that says `file` is a single file.
*/}}
{{- define "berth.hostDirs" -}}
{{- $v := .Values -}}
{{- $needs := include "berth.needs" . | fromYaml -}}
{{- $host := include "berth.distribution" . | fromYaml -}}
{{- /* The cgroups are a mount of their own, which a read-only /sys alone leaves writable. */ -}}
{{- $dirs := dict "/sys" dict "/sys/fs/cgroup" dict -}}
{{- range ternary (list "/proc") (list "/proc/irq" "/proc/driver") $needs.processes -}}
  {{- $_ := set $dirs . dict -}}
{{- end -}}
{{- if not $needs.processes -}}
  {{- $_ := set $dirs "/proc/stat" (dict "file" true) -}}
  {{- /* Also with steering off, to tell that the record of an earlier boot no longer holds. */ -}}
  {{- $_ := set $dirs "/proc/sys/kernel/random/boot_id" (dict "file" true) -}}
{{- end -}}
{{- if eq $needs.steering "on" -}}
  {{- $_ := set $dirs "/proc/irq" (dict "write" true) -}}
{{- end -}}
{{- if $needs.irqbalance -}}
  {{- $_ := set $dirs "/run" (dict "follow" true) -}}
{{- end -}}
{{- if $needs.kubeletFiles -}}
  {{- range $path, $how := $host.config -}}
    {{- $_ := set $dirs $path $how -}}
  {{- end -}}
  {{- range $v.kubelet.configDirs -}}
    {{- $_ := set $dirs . dict -}}
  {{- end -}}
  {{- $_ := set $dirs $host.root (dict "follow" true) -}}
  {{- /* The device checkpoint stays put when the root is moved. */ -}}
  {{- if ne $host.root "/var/lib/kubelet" -}}
    {{- $_ := set $dirs "/var/lib/kubelet/device-plugins" dict -}}
  {{- end -}}
{{- else -}}
  {{- $_ := set $dirs (print $host.root "/pod-resources") dict -}}
  {{- /* It shows a DRA driver before its first claim, so that its GPUs are not offered twice. */ -}}
  {{- if $v.devices -}}
    {{- $_ := set $dirs (print $host.root "/plugins_registry") dict -}}
  {{- end -}}
{{- end -}}
{{- if $needs.nri -}}
  {{- /* It is absent while the runtime has NRI off, and Berth can do without. */ -}}
  {{- $_ := set $dirs (dir $v.nri.socket) (dict "create" true) -}}
{{- end -}}
{{- if $needs.runtime -}}
  {{- $_ := set $dirs (dir $host.socket) (dict "follow" true) -}}
{{- else -}}
  {{- /* Only links, which name each container. The logs that they lead to are not mounted. */ -}}
  {{- $_ := set $dirs "/var/log/containers" (dict "create" true) -}}
{{- end -}}
{{- if $v.nvml.enabled -}}
  {{- $_ := set $dirs $v.nvml.hostDir (dict "follow" true "create" true) -}}
{{- end -}}
{{- if or $v.devices $v.cpuResource -}}
  {{- $_ := set $dirs "/var/lib/kubelet/device-plugins" (dict "write" true) -}}
{{- end -}}
{{- if $needs.cdi -}}
  {{- range $v.cdiDirs -}}
    {{- $_ := set $dirs . (dict "create" true) -}}
  {{- end -}}
{{- end -}}
{{- if $v.publish.featureFile -}}
  {{- $_ := set $dirs $v.publish.featureDir (dict "write" true "create" true) -}}
{{- end -}}
{{- toYaml $dirs -}}
{{- end }}

{{/* The hash keeps apart paths that end alike. */}}
{{- define "berth.volumeName" -}}
{{ regexReplaceAll "[^a-z0-9]+" (base . | lower) "-" | trunc 40 | trimAll "-" | default "host" }}-{{ sha256sum . | trunc 6 }}
{{- end }}

{{/* Parsing takes about eight times a reply's size, and the runtime's may have 80 MiB. */}}
{{- define "berth.memoryLimit" -}}
{{- $needs := include "berth.needs" . | fromYaml -}}
{{ max .Values.kubelet.maxReplyMiB (ternary 80 0 $needs.runtime) | mul 8 | add 64 }}Mi
{{- end }}
