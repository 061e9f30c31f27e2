{{/*
Where the distribution keeps things, as YAML: the kubelet's `root`, the runtime's `socket`, and
`config`, the host's paths with the kubelet's settings, in the form of berth.hostDirs. A single file
is mounted where its folder holds credentials too. A root or socket that the values change wins.
*/}}
{{- define "berth.distribution" -}}
{{- $v := .Values -}}
{{- $file := dict "file" true -}}
{{- $create := dict "create" true -}}
{{- $k3sSocket := "/run/k3s/containerd/containerd.sock" -}}
{{- $k0sConfig := ternary (dict "/run/k0s/kubelet" dict) (dict "/var/lib/k0s/kubelet-config.yaml" $file)
      (semverCompare ">=1.32.0-0" .Capabilities.KubeVersion.Version) -}}
{{- $all := dict
  "kubeadm" dict
  "k3s" (dict "socket" $k3sSocket "config" (dict "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d" $create))
  "rke2" (dict "socket" $k3sSocket "config" (dict "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d" $create))
  "k0s" (dict "root" "/var/lib/k0s/kubelet" "socket" "/run/k0s/containerd.sock" "config" $k0sConfig)
  "microk8s" (dict "root" "/var/snap/microk8s/common/var/lib/kubelet"
                   "socket" "/var/snap/microk8s/common/run/containerd.sock"
                   "config" (dict "/var/snap/microk8s/current/args" dict))
  "gke" (dict "config" (dict "/home/kubernetes/kubelet-config.yaml" $file "/etc/default" dict))
  "eks" (dict "config" (dict "/etc/kubernetes/kubelet" dict "/etc/eks" dict))
  "aks" (dict "config" (dict "/etc/default" dict))
  "bottlerocket" (dict "config" (dict "/etc/kubernetes/kubelet/config" $file))
  "openshift" (dict "socket" "/var/run/crio/crio.sock"
                    "config" (dict "/etc/kubernetes/kubelet.conf" $file "/etc/openshift/kubelet.conf.d" $create))
  "talos" (dict "config" (dict "/etc/kubernetes/kubelet.yaml" $file))
-}}
{{- $own := get $all ($v.kubelet.distribution | default "kubeadm") -}}
{{- if or (ne $v.kubelet.root "/var/lib/kubelet") (not $own.root) -}}
  {{- $_ := set $own "root" $v.kubelet.root -}}
{{- end -}}
{{- if or (ne $v.runtime.socket "/run/containerd/containerd.sock") (not $own.socket) -}}
  {{- $_ := set $own "socket" $v.runtime.socket -}}
{{- end -}}
{{- toYaml $own -}}
{{- end }}
