#!/usr/bin/env bash
# Holds the Helm chart to what docs/kubernetes.md says, against a real API server with no nodes.
# With --update, it only rewrites the plain manifest.
set -euo pipefail

BERTH=${BERTH:-build/berth}
CHART=packaging/helm/berth
MANIFEST=packaging/kubernetes/berth.yaml

if ! command -v helm >/dev/null || ! command -v kube-apiserver >/dev/null; then
  # shellcheck source=scripts/common.sh
  source scripts/common.sh
  # shellcheck source=scripts/tools.sh
  source scripts/tools.sh
  use_kubernetes || die "the chart's test gets Helm and a control plane from conda-forge: install micromamba"
fi

WORK=$(mktemp -d)
UNINSTALLER=
clean_up() {
  [ -z "$UNINSTALLER" ] || kill "$UNINSTALLER" 2>/dev/null || true
  wait
  tests/fleet/control_plane.sh down "$WORK/cluster"
  rm -rf "$WORK"
}
trap clean_up EXIT
# No cluster but the test's own may be reached.
unset "${!HELM_@}"
export KUBECONFIG=$WORK/cluster/admin.kubeconfig KUBECACHEDIR=$WORK/cache HELM_CACHE_HOME=$WORK/cache

# shellcheck source=tests/fleet/expect.sh
source tests/fleet/expect.sh

render() { helm template berth "$CHART" --namespace kube-system --kube-version 1.34.0 "$@"; }

plain_manifest() {
  echo "# The Helm chart with its defaults, for Kubernetes 1.30 or later: Berth only observes."
  echo "# Written by tests/fleet/chart_test.sh --update."
  render | grep -vE '^(# Source: .*)?$'
}

if [ "${1:-}" = --update ]; then
  plain_manifest >"$WORK/manifest"
  cp "$WORK/manifest" "$MANIFEST"
  exit
fi

tests/fleet/control_plane.sh up "$WORK/cluster" &
STARTER=$!

expect "the chart is clean" helm lint --strict "$CHART"
expect "the plain manifest is current (or run $0 --update)" diff "$MANIFEST" <(plain_manifest)
expect "the chart has the agent's version" grep -qF "$(sed -n 's/^appVersion: //p' "$CHART/Chart.yaml")" <("$BERTH" --version)

while read -r values text; do
  expect "$values is refused" fails_with "$text" render --set "$values"
done <<'CASES'
modes=enforce                      modes
publish.label=true                 label
kubelet.roots=/data                roots
mode=enforcing                     mode
mode=enforce                       needs policies
kubelet.root=data                  root
kubelet.distribution=minikube      distribution
kubelet.root=/data/../etc          root
kubelet.hide={pod-resources}       hide
runtime.socket=/containerd.sock    socket
api.server=http://127.0.0.1:1      server
image.digest=latest                digest
resources.requests.cpu=1           cpu
resources.requests.cpu=1000m       cpu
maxUnavailable=0                   maxUnavailable
devices[0].vendor=nvidia           name
config.plugin_dir=/plugins         plugin_dir
config.mode=enforce                config.mode belongs to the chart
config.publish_labels=true         set publish.labels
networkPolicy.enabled=true         apiServerCidrs
updateStrategy.rollingUpdate.maxSurge=1 maxSurge
CASES
old_cluster() { helm template berth "$CHART" --kube-version 1.29.0 --set "$1"; }
expect "a right that cannot be confined is refused" fails_with "api.admissionPolicy=false" old_cluster publish.labels=true
expect "also if the policy's value is removed" fails_with "api.admissionPolicy=false" \
  old_cluster publish.labels=true,api.admissionPolicy=null
expect "unless that is accepted" old_cluster publish.labels=true,api.admissionPolicy=false

wait "$STARTER"
kubectl create -f tests/fleet/topology_crd.yaml >/dev/null
for kind in PodMonitor PrometheusRule; do
  kubectl create -f - >/dev/null <<YAML
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind,,}s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: $kind, plural: ${kind,,}s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
YAML
done
kubectl wait --for condition=established crd --all >/dev/null

# usage: variant VALUES   Leaves the objects, as the API server takes them, in objects.json, and
# checks the agent's config, by itself and with the settings in the pod's environment.
variant() {
  render --set "$1" |
    kubectl create --dry-run=server --validate=strict --warnings-as-errors -o json -f - | jq -s . >"$WORK/objects.json" ||
    fail "the API server refuses $1"
  jq -r '.[] | select(.kind == "ConfigMap") | .data["config.yaml"] // empty' "$WORK/objects.json" >"$WORK/file.yaml"
  jq -r '(.[] | select(.kind == "ConfigMap") | .data["config.yaml"] // empty | select(. != "{}\n")),
         (.[] | select(.kind == "DaemonSet") | .spec.template.spec.containers[0].env[] | select(.name | startswith("BERTH_"))
          | "\(.name[6:] | ascii_downcase): \(.value // "a" | sub("\\$\\(POD_IP\\)"; "::1") | tojson)")' \
    "$WORK/objects.json" >"$WORK/whole.yaml"
  "$BERTH" config check "$WORK/file.yaml" >/dev/null || fail "the config file of $1"
  "$BERTH" config check "$WORK/whole.yaml" >/dev/null || fail "the settings of $1"
}

# One line for each thing that the agent is given.
grants() {
  jq -r '.[]
    | if .kind == "DaemonSet" then
        .spec.template.spec | . as $pod | .containers[0]
        | (.volumeMounts[] | . as $mount | ($pod.volumes[] | select(.name == $mount.name)) as $volume
           | [if .readOnly then "read" else "write" end,
              $volume.hostPath.path // ($volume | keys - ["name"])[0],
              (select(.mountPath != "/host\($volume.hostPath.path)") | "at " + .mountPath),
              (select($volume.hostPath.type == "DirectoryOrCreate") | "created"),
              (select(.mountPropagation == "HostToContainer") | "followed"), .subPath // empty]
           | join(" ")),
          (.securityContext
           | (select(.privileged) | "privileged"), (select(.allowPrivilegeEscalation != false) | "escalation"),
             (select(.readOnlyRootFilesystem | not) | "writable root"),
             (select(.capabilities.drop != ["ALL"]) | "capabilities"), .capabilities.add[]?,
             (select(.seccompProfile.type != "RuntimeDefault") | "no seccomp")),
          (.env[] | select(.name != "POD_IP") | "\(.name)=\(.value // .valueFrom.fieldRef.fieldPath)"),
          "limit \(.resources.limits.memory)",
          ($pod | (select(.automountServiceAccountToken != false) | "token"),
                  (to_entries[] | select((.key | test("^host")) and .value) | .key))
      elif .kind == "ClusterRole" then .rules[] | "may \(.verbs | join(",")) \(.resources | join(","))"
      elif .kind == "Job" then "hook"
      elif .kind == "ValidatingAdmissionPolicy" then "confined \(.spec.matchConstraints.resourceRules[].resources[])"
      elif .kind == "ClusterRoleBinding" or .kind == "PodMonitor" then .kind
      else empty end' "$WORK/objects.json" | sort
}

same_lines() { diff <(printf '%s\n' "${@:2}" | sed '/^$/d' | sort -u) <(sort "$1"); }

# usage: brings VALUES CHANGE...   Each change from the defaults is +GRANT or -GRANT.
brings() {
  variant "$1"
  grants >"$WORK/grants"
  { comm -13 "$WORK/defaults" "$WORK/grants" | sed 's/^/+/' && comm -23 "$WORK/defaults" "$WORK/grants" | sed 's/^/-/'; } >"$WORK/changes"
  expect "$1 brings what it needs and no more" same_lines "$WORK/changes" "${@:2}"
}

# usage: holds WHAT KIND FILTER   Of the last variant.
holds() { expect "$1" jq -e "map(select(.kind == \"$2\")) | length == 1 and (.[0] | $3)" "$WORK/objects.json"; }
pod_template() { jq '.[] | select(.kind == "DaemonSet") | .spec.template' "$WORK/objects.json"; }

boot_id=/proc/sys/kernel/random/boot_id
variant mode=observe
grants >"$WORK/defaults"
pod_template >"$WORK/default-pod.json"
# shellcheck disable=SC2016
expect "observing has no token, privilege or runtime socket" same_lines "$WORK/defaults" \
  "read /sys" "read /sys/fs/cgroup" "read /proc/irq" "read /proc/driver" "read /proc/stat" "read $boot_id" \
  "read /var/lib/kubelet/pod-resources" "read /var/log/containers created" \
  "read configMap at /etc/berth" "write /var/lib/berth at /var/lib/berth created" "limit 576Mi" \
  BERTH_HOST_ROOT=/host BERTH_NODE_NAME=spec.nodeName 'BERTH_LISTEN=[$(POD_IP)]:9478' BERTH_MODE=observe \
  BERTH_KUBELET_SOCKET=/host/var/lib/kubelet/pod-resources/kubelet.sock BERTH_KUBELET_MAX_REPLY=64Mi \
  BERTH_RUNTIME_SOCKET=none BERTH_NRI_SOCKET=none
holds "a rollout has no surge" DaemonSet '.spec.updateStrategy.rollingUpdate.maxSurge == 0'
holds "the pod has its probes, and the shape that the hook patches" DaemonSet '.spec.template.spec.containers[0]
  | .args[0] == "run" and .env[0] == {name: "POD_IP", valueFrom: {fieldRef: {apiVersion: "v1", fieldPath: "status.podIP"}}}
    and .livenessProbe.httpGet.path == "/healthz" and .readinessProbe.httpGet.path == "/readyz"'

policy='policies[0].policy=closest'
no_links="-read /var/log/containers created"
runtime=("+read /run/containerd followed" "$no_links" +BERTH_RUNTIME_SOCKET=/host/run/containerd/containerd.sock
  -BERTH_RUNTIME_SOCKET=none "+limit 704Mi" "-limit 576Mi")
files=("+read /var/lib/kubelet followed" "-read /var/lib/kubelet/pod-resources"
  "+read emptyDir at /host/var/lib/kubelet/pods" "+read emptyDir at /host/var/lib/kubelet/plugins"
  "+read emptyDir at /host/var/lib/kubelet/pki")
enforce=("${runtime[@]}" "${files[@]}" +BERTH_MODE=enforce -BERTH_MODE=observe +hook)
processes=("+read /proc" "-read /proc/irq" "-read /proc/driver" "-read /proc/stat" "-read $boot_id")
account=(+token +ClusterRoleBinding)
features=/etc/kubernetes/node-feature-discovery/features.d

brings runtime.enabled=true "${runtime[@]}"
brings repair=true "${runtime[@]}" +BERTH_REPAIR=true +hook
brings kubelet.files=true "${files[@]}"
holds "a node without pki gets the folder, which only an idle init container sees" DaemonSet '.spec.template.spec
  | any(.volumes[]; .name == "pki" and .hostPath.type == "DirectoryOrCreate") and .initContainers[0].args == ["--version"]'
brings "kubelet.files=true,kubelet.root=/data/k,kubelet.hide={pki},kubelet.configDirs={/etc/k.d},mountPropagation=None" \
  "+read /data/k" "+read emptyDir at /host/data/k/pki" "+read /etc/k.d" "+read /var/lib/kubelet/device-plugins" \
  +BERTH_KUBELET_SOCKET=/host/data/k/pod-resources/kubelet.sock "-read /var/lib/kubelet/pod-resources" \
  -BERTH_KUBELET_SOCKET=/host/var/lib/kubelet/pod-resources/kubelet.sock
brings kubelet.distribution=talos
brings kubelet.distribution=talos,kubelet.files=true "${files[@]}" "+read /etc/kubernetes/kubelet.yaml"
brings kubelet.distribution=k0s,runtime.enabled=true "+read /run/k0s followed" "$no_links" "+limit 704Mi" "-limit 576Mi" \
  +BERTH_RUNTIME_SOCKET=/host/run/k0s/containerd.sock -BERTH_RUNTIME_SOCKET=none \
  "+read /var/lib/k0s/kubelet/pod-resources" "-read /var/lib/kubelet/pod-resources" \
  +BERTH_KUBELET_SOCKET=/host/var/lib/k0s/kubelet/pod-resources/kubelet.sock \
  -BERTH_KUBELET_SOCKET=/host/var/lib/kubelet/pod-resources/kubelet.sock
brings kubelet.maxReplyMiB=8 "+limit 128Mi" "-limit 576Mi" +BERTH_KUBELET_MAX_REPLY=8Mi -BERTH_KUBELET_MAX_REPLY=64Mi
brings resources.limits.memory=1Gi "+limit 1Gi" "-limit 576Mi"
brings "mode=dry-run,$policy" "${runtime[@]}" "${files[@]}" +BERTH_MODE=dry-run -BERTH_MODE=observe +hook
brings "mode=enforce,$policy,nri.enabled=false" "${enforce[@]}"
brings "mode=enforce,$policy" "${enforce[@]}" "+read /var/run/nri created" \
  +BERTH_NRI_SOCKET=/host/var/run/nri/nri.sock -BERTH_NRI_SOCKET=none
brings cpuResource=berth.dev/cpu "+write /var/lib/kubelet/device-plugins" +BERTH_CPU_RESOURCE=berth.dev/cpu +hook
brings hostProcesses=true "${processes[@]}"
brings noise.nameTasks=true "${processes[@]}" +hostPID
steering=("+write /proc/irq" "-read /proc/irq" +BERTH_STEER_INTERRUPTS=on +hook)
brings noise.steerInterrupts=false
brings noise.steerInterrupts=dry-run +BERTH_STEER_INTERRUPTS=dry-run
brings noise.steerInterrupts=on "${steering[@]}" "+read /run followed"
brings noise.steerInterrupts=true,noise.irqbalance=false "${steering[@]}"
brings migratePages=true +hostPID +SYS_NICE +SYS_PTRACE "+no seccomp"
brings nvml.enabled=true "${processes[@]}" "+read /usr created followed" +BERTH_NVML=true +hostPID \
  +privileged +escalation +capabilities "+no seccomp"
brings config.plugin_dir=/var/lib/berth/plugins +BERTH_PLUGIN_DIR=/var/lib/berth/plugins
brings readNodeLabels=true "${account[@]}" "+may list,watch nodes" +BERTH_READ_NODE_LABELS=true
brings api.watch=true "${account[@]}" "+may list,watch nodes" "+may list,watch pods" +BERTH_WATCH_API=true \
  "+may list,watch deviceclasses,resourceslices" "+may get resourceclaims" "+may create events"
brings api.watch=true,api.refusalEvents=false "${account[@]}" "+may list,watch nodes" "+may list,watch pods" +BERTH_WATCH_API=true \
  "+may list,watch deviceclasses,resourceslices" "+may get resourceclaims" +BERTH_REFUSAL_EVENTS=false
brings dra.enabled=true "${files[@]}" "+read /var/run/cdi created"
brings publish.labels=true "${account[@]}" "+may list,watch,get,patch nodes" "+confined nodes" +BERTH_PUBLISH_LABELS=true +hook
brings publish.topology=true "${account[@]}" "${files[@]}" "+may list,watch nodes" +BERTH_PUBLISH_TOPOLOGY=true +hook \
  "+may list,watch,get,create,update,delete noderesourcetopologies" "+confined noderesourcetopologies"
brings publish.events=true "${account[@]}" "+may create events" "+may get pods" +BERTH_PUBLISH_EVENTS=true +hook
brings publish.events=true,runtime.enabled=true "${account[@]}" "${runtime[@]}" "+may create events" \
  +BERTH_PUBLISH_EVENTS=true +hook
brings publish.featureFile=true "+write $features created" "+BERTH_FEATURE_FILE=/host$features/berth" +hook
brings publish.labels=true,api.kubeconfigSecret=mine "+read secret at /etc/berth-api" \
  +BERTH_KUBECONFIG=/etc/berth-api/kubeconfig +BERTH_PUBLISH_LABELS=true +hook
brings "devices[0].name=example.com/gpu,devices[0].vendor=nvidia,devices[0].shares=2" \
  "+write /var/lib/kubelet/device-plugins" "+read /var/lib/kubelet/plugins_registry" "+read /var/run/cdi created" +hook

brings "$policy,profiles[0].name=small,profiles[0].count=1,config.log_format=json"
expect "what reloads is in the file" test "$(grep -cE '^(policies|profiles|log_format):' "$WORK/file.yaml")" = 3
expect "and leaves the pod as it is" diff "$WORK/default-pod.json" <(pod_template)

brings podMonitor.enabled=true +PodMonitor
holds "the PodMonitor keeps the workload's labels" PodMonitor '.spec.podMetricsEndpoints[0]
  | .honorLabels and .port == "http" and (.relabelings | any(.targetLabel == "node")
    and any(.targetLabel == "job" and .replacement == "berth") and any(.action == "labeldrop"))'

brings kubelet.distribution=openshift
holds "on OpenShift it has an account of its own" DaemonSet '.spec.template.spec.serviceAccountName == "berth"'
holds "which may use the SCC" Role '.rules[0] | .resources == ["securitycontextconstraints"] and .verbs == ["use"]'

term='affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]'
variant "fullnameOverride=pier,commonLabels.team=sre,serviceAccount.name=mine,publish.labels=true,minReadySeconds=9,updateStrategy.type=OnDelete,extraEnv[0].name=TZ,extraEnv[0].value=UTC,extraVolumes[0].name=more,extraVolumes[0].emptyDir.medium=Memory,extraVolumeMounts[0].name=more,extraVolumeMounts[0].mountPath=/more,$term.key=pool,$term.operator=Exists"
expect "every object has the name and the labels" jq -e \
  'all(.metadata | .labels.team == "sre" and (.name | test("^(pier|mine$)")))' "$WORK/objects.json"
holds "the usual knobs reach the DaemonSet" DaemonSet '.spec | .minReadySeconds == 9 and .updateStrategy.type == "OnDelete"
  and (.template.spec | .serviceAccountName == "mine" and .volumes[-1].name == "more"
       and (.containers[0] | .env[-1].name == "TZ" and .volumeMounts[-1].mountPath == "/more"))'
holds "an affinity of one's own still keeps off virtual nodes" DaemonSet \
  '[.spec.template.spec.affinity | .. | .key? // empty] == ["pool", "eks.amazonaws.com/compute-type", "type"]'
holds "the policy confines the account of that name" ValidatingAdmissionPolicy '.spec.matchConditions[0].expression | contains(":mine")'

variant "prometheusRule.enabled=true,prometheusRule.runbookUrl=https://example.com/run,dashboard.enabled=true,podMonitor.enabled=true,podMonitor.relabelings[0].action=keep,podMonitor.metricRelabelings[0].action=drop,networkPolicy.enabled=true,networkPolicy.apiServerCidrs={192.0.2.0/24}"
holds "the alerts lead to one's own runbook" PrometheusRule '[.spec.groups[].rules[].annotations.runbook_url]
  | length > 0 and all(startswith("https://example.com/run#berth"))'
holds "relabelings are added" PodMonitor '.spec.podMetricsEndpoints[0] | .relabelings[-1].action == "keep" and .metricRelabelings[0].action == "drop"'
holds "the API server is admitted" NetworkPolicy '.spec.ingress[0].from[0].ipBlock.cidr == "192.0.2.0/24"'
expect "the dashboard is whole" cmp <(jq -S . packaging/monitoring/dashboard.json) \
  <(jq -S '.[].data["berth.json"] // empty | fromjson' "$WORK/objects.json")

render --is-upgrade --set "$policy,nodeSelector.pool=telco,extraEnv[0].name=BERTH_LOG_LEVEL,extraEnv[0].value=debug" \
  --set 'extraEnv[1].name=LATER,extraEnv[1].valueFrom.secretKeyRef.name=a,extraEnv[1].valueFrom.secretKeyRef.key=b' |
  kubectl create --dry-run=server --validate=strict -o json -f - | jq -s . >"$WORK/objects.json"
holds "an upgrade first checks the config" Job '.metadata.annotations["helm.sh/hook"] == "pre-upgrade"
  and .spec.template.spec.containers[0].args[:2] == ["config", "check"]'
holds "with the agent's environment" Job '[.spec.template.spec.containers[0].env[].name]
  | contains(["BERTH_WITH_ENVIRONMENT", "BERTH_MODE", "BERTH_LOG_LEVEL"]) and all(. != "LATER")'
holds "on any node, if it cannot have one of the agent's" Job '.spec.template.spec | .nodeSelector == {"kubernetes.io/os": "linux"}
  and any(.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[].preference.matchExpressions[]; .values == ["telco"])'

digest=sha256:$(printf %064d 0)
brings "readNodeLabels=true,repair=true,hostNetwork=true,api.server=https://127.0.0.1:1,image.digest=$digest,image.pullSecrets={pull},nodeSelector.pool=gpu,tolerations[0].operator=Exists,tolerations[1].key=gpu" \
  "${account[@]}" "${runtime[@]}" "+may list,watch nodes" +BERTH_READ_NODE_LABELS=true +BERTH_REPAIR=true +hook \
  +hostNetwork +BERTH_API_SERVER=https://127.0.0.1:1
for kind in DaemonSet Job; do
  holds "the $kind has the image, network and nodes that were asked for" "$kind" ".spec.template.spec
    | .containers[0].image == \"berth@$digest\" and .imagePullSecrets == [{name: \"pull\"}] and .hostNetwork
      and .nodeSelector.pool == \"gpu\" and any(.tolerations[]; .key == \"gpu\") and .priorityClassName == \"system-node-critical\""
done
holds "the hook has no mount, keeps off nodes that are down, and is not one of the DaemonSet's pods" Job '.spec.template
  | .spec.volumes == null and all(.spec.tolerations[]; .key) and .metadata.labels["app.kubernetes.io/name"] != "berth"
    and .spec.containers[0].args == ["uninstall", "--daemon-set", "kube-system/berth", "--api-server", "https://127.0.0.1:1"]'
holds "the hook may get and patch one DaemonSet" Role \
  '.rules == [{apiGroups: ["apps"], resources: ["daemonsets"], resourceNames: ["berth"], verbs: ["get", "patch"]}]'

# From here on, a real release.
release() { helm upgrade --install berth "$CHART" --namespace kube-system --set "$1"; }
expect "it installs" release publish.labels=true,publish.topology=true
kubectl create -f - >/dev/null <<'YAML'
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: own, labels: {pool: gpu}}}
  - {apiVersion: v1, kind: Node, metadata: {name: other}}
YAML
bound=$(kubectl -n kube-system create token berth --bound-object-kind Node --bound-object-name own)
unbound=$(kubectl -n kube-system create token berth)
patch_node() { kubectl --token "$1" patch node "$2" --type merge -p "$3"; }
write_topology() {
  jq -n --arg name "$2" '{apiVersion: "topology.node.k8s.io/v1alpha2", kind: "NodeResourceTopology", metadata: {name: $name}, zones: []}' |
    kubectl --token "$1" create --dry-run=server --validate=false -f -
}
ours='{"metadata": {"labels": {"berth.dev/a": "b"}}}'
within 20 "the account may not label another node" fails_with "its own node" patch_node "$bound" other "$ours"
within 20 "nor write its topology" fails_with "its own node" write_topology "$bound" other
expect "it may write its own" write_topology "$bound" own
expect "and add a label" patch_node "$bound" own "$ours"
expect "and remove it" patch_node "$bound" own '{"metadata": {"labels": {"berth.dev/a": null}}}'
expect "a token that names no node may label any" patch_node "$unbound" other '{"metadata": {"labels": {"berth.dev/c": "d"}}}'
for change in '{"metadata": {"labels": {"pool": "cpu"}}}' '{"metadata": {"labels": {"pool": null}}}' \
  '{"metadata": {"labels": {"new": ""}}}' '{"metadata": {"annotations": {"a": "b"}}}' \
  '{"metadata": {"finalizers": ["example.com/a"]}}' '{"spec": {"unschedulable": true}}'; do
  expect "it may not patch $change" fails_with "only the labels" patch_node "$unbound" own "$change"
done
expect "others are not confined" kubectl label node own pool=cpu --overwrite

release publish.labels=true >"$WORK/notes"
expect "an upgrade says what it leaves behind" test "$(grep WARNING "$WORK/notes" | grep -oE 'topology|labels')" = topology

# With no kubelet, the test itself says that the hook's Job has succeeded.
helm uninstall berth --namespace kube-system --timeout 30s >"$WORK/uninstall.log" 2>&1 &
UNINSTALLER=$!
within 20 "uninstalling starts the hook" kubectl -n kube-system get job berth-uninstall
expect "whose account can patch the DaemonSet, which is still there" kubectl -n kube-system \
  --as system:serviceaccount:kube-system:berth-uninstall patch daemonset berth --type json \
  -p '[{"op": "test", "path": "/spec/template/spec/containers/0/args/0", "value": "run"}]'
kubectl -n kube-system patch job berth-uninstall --subresource status --type merge -p "$(jq -n '(now | todate) as $now
  | {status: {succeeded: 1, startTime: $now, completionTime: $now,
              conditions: [{type: ("SuccessCriteriaMet", "Complete"), status: "True"}]}}')" >/dev/null
wait "$UNINSTALLER" || fail "helm uninstall: $(cat "$WORK/uninstall.log")"
UNINSTALLER=
left=$(kubectl get -A -o name -l app.kubernetes.io/instance=berth \
  daemonsets,configmaps,jobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings)
expect "and then no object is left: ${left:-none}" test -z "$left"
