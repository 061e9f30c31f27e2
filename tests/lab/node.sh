# shellcheck shell=bash
# The guest's side of the lab: sets the node up, and gives the scenarios their verbs.
set -euo pipefail
# shellcheck source=tests/lab/verbs.sh
source /lab/berth/verbs.sh

KUBELET=/var/lib/kubelet/pod-resources/kubelet.sock
BERTH=/var/lib/berth/pod-resources/kubelet.sock
FRESH=/var/lib/berth/pod-resources/fresh/kubelet.sock
MANIFESTS=/etc/kubernetes/manifests
SCENARIO_SETTINGS=/etc/kubernetes/kubelet.conf.d/30-scenario.conf
export KUBELET BERTH FRESH

# Starts a program as a unit, in place of an earlier one.
serve() {
  local unit=$1
  shift
  systemctl stop "$unit" 2>/dev/null || true
  systemctl reset-failed "$unit" 2>/dev/null || true
  systemd-run --quiet --unit "$unit" --setenv LD_LIBRARY_PATH=/opt/berth/lib "$@"
}

start_plugins() {
  local again=(-p Restart=always -p RestartSec=2 -p StartLimitIntervalSec=0)
  serve gpu-plugin "${again[@]}" /opt/berth/lab-device-plugin example.com/gpu 0000:41:00.0 0000:81:00.0
  serve nic-plugin "${again[@]}" /opt/berth/lab-device-plugin example.com/nic 0000:42:00.0 0000:82:00.0
}

# Turns the fresh guest into the kind of node that was asked for: see nodes.sh.
install_software() {
  local config=/etc/containerd/config.toml
  systemctl stop containerd
  cp -r /lab/software/. /
  cp /opt/berth/kubelet.yaml /var/lib/kubelet/config.yaml
  case $(cat /lab/node) in
    crun) sed -i 's|^SystemdCgroup.*|&\nBinaryName = "/usr/bin/crun"|' "$config" ;;
    cgroup1)
      sed -i 's/^SystemdCgroup.*/SystemdCgroup = false/' "$config"
      sed -i 's/^cgroupDriver:.*/cgroupDriver: cgroupfs/' /var/lib/kubelet/config.yaml
      ;;
  esac
  # containerd 1.7 has CDI off by default.
  sed -i 's/^disable_apparmor.*/&\nenable_cdi = true/' "$config"
  systemctl start containerd
  kubelet --version
  containerd --version
  if [ -x /usr/bin/crun ]; then crun --version; else runc --version; fi | sed -n 1p
  echo "Linux $(uname -r), $(stat -fc %T /sys/fs/cgroup) at /sys/fs/cgroup"
}

write_topology_policy() {
  printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ntopologyManagerPolicy: %s\n' "$1" \
    >/etc/kubernetes/kubelet.conf.d/10-topology.conf
}

set_up_node() {
  rm -rf /opt/berth
  cp -r /lab/berth /opt/berth
  printf '#!/bin/sh\nLD_LIBRARY_PATH=/opt/berth/lib exec /opt/berth/berth "$@"\n' >/usr/local/bin/berth
  chmod +x /usr/local/bin/berth
  if ! systemctl is-active --quiet kubelet; then
    echo 64 | tee /sys/devices/system/node/node*/hugepages/hugepages-2048kB/nr_hugepages >/dev/null
    mkdir -p /var/lib/kubelet /etc/kubernetes/kubelet.conf.d
    install_software
    ctr -n k8s.io images import /opt/busybox.tar >/dev/null
    write_topology_policy best-effort
    systemctl start kubelet
  fi
  start_plugins
  rm -f /etc/berth/config.yaml
  serve berth /opt/berth/berth run
  within 240 "Berth is ready" curl -fsS localhost:9478/readyz
  # The kubelet has no reflection, so it is asked with the descriptors that Berth gives.
  grpcurl -plaintext -protoset-out /tmp/protoset "unix://$BERTH" describe v1.PodResourcesLister >/dev/null
}

# A kubelet forgets the resources of plugins that have gone when it next reports the node's status,
# which one without an API server does not do on a schedule.
forget_gone_plugins() {
  local checkpoint=/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint
  jq -e '.Data.RegisteredDevices | length > 2' "$checkpoint" &>/dev/null || return 0
  systemctl stop kubelet
  rm "$checkpoint"
  restart_kubelet_with_devices
}

# usage: begin_scenario NAME
begin_scenario() {
  rm -f "$MANIFESTS"/* /var/lib/berth/released
  [ ! -e "$SCENARIO_SETTINGS" ] || reset_kubelet
  # CPU tokens would count among the devices.
  ! grep -qs cpu_resource /etc/berth/config.yaml || restart_berth '{}'
  # Kubelet 1.31 keeps the CPUs of the pod that it admitted last, until it admits another.
  local freed='.kubelet.unlisted_cpus == ""'
  [ "$(cat /lab/node)" != old-kubelet ] || freed=true
  within 180 "the node is empty, with its four devices" \
    status_is "(.pods | length) == 0 and (.allocatable_devices | length) == 4 and $freed"
  forget_gone_plugins
  topology_policy best-effort
  # Those that enforce set the node up themselves.
  [[ $1 != @(enforce*|systemd|device-plugin) ]] || return 0
  [ ! -e /etc/berth/config.yaml ] || { rm /etc/berth/config.yaml && restart_berth; }
  kubelet_pins yes
}

# usage: write_pod NAME LIMITS [INIT_LIMITS [COMMAND]]   Writes /tmp/pod.yaml.
# GRACE is its grace period. The annotation gives it a UID of its own: with that of an earlier static
# pod, it can lose its CPUs when the kubelet cleans up after that one.
write_pod() {
  local image='image: "lab.local/busybox:1", imagePullPolicy: Never' init=
  [ -z "${3:-}" ] || init="{name: setup, $image, command: [/bin/sleep, '3'], resources: {limits: {$3}}}"
  cat >/tmp/pod.yaml <<YAML
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: lab, labels: {app: $1}, annotations: {written: "$EPOCHREALTIME"}}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: ${GRACE:-1}
  initContainers: [$init]
  containers: [{name: main, $image, command: [${4:-}], resources: {limits: {$2}}}]
YAML
}

# The same, and hands it to the kubelet.
pod() {
  write_pod "$@"
  mv /tmp/pod.yaml "$MANIFESTS/$1.yaml"
}

delete() {
  local name
  for name in "$@"; do rm "$MANIFESTS/$name.yaml"; done
}

status_is() { berth status -o json | jq -e "$1"; }

running() {
  local name
  for name in "$@"; do
    status_is ".pods[] | select(.name == \"$name-labnode\") | .containers[] | select(.name == \"main\")
               | .state == \"running\" and .effective_cpus != null" || return
  done
}

# usage: container POD FIELD
container() {
  berth status -o json | jq -r ".pods[] | select(.name == \"$1-labnode\") | .containers[] | select(.name == \"main\") | .$2"
}

# usage: cgroups_of POD CONTROLLER   The container's cgroup, and then the child that crun makes.
cgroups_of() {
  local folder=/sys/fs/cgroup
  [ -e "$folder/cgroup.controllers" ] || folder+=/$2
  folder+=$(container "$1" cgroup)
  echo "$folder"
  [ ! -d "$folder/container" ] || echo "$folder/container"
}

processes_of() { cat "$(cgroups_of "$1" cpuset | tail -n 1)/cgroup.procs"; }

# usage: write_cpuset POD cpus|mems LIST   As another writer would.
write_cpuset() {
  local folder
  for folder in $(cgroups_of "$1" cpuset); do echo "$3" >"$folder/cpuset.$2"; done
}

# usage: quota_is POD MICROSECONDS|none   The lowest in force. One of 1,000 CPUs or more is none.
quota_is() {
  local folder
  for folder in $(cgroups_of "$1" cpu); do cat "$folder/cpu.max" 2>/dev/null || cat "$folder/cpu.cfs_quota_us"; done |
    tee /dev/stderr | awk '$1 + 0 > 0 && $1 < 1e8 && (!low || $1 < low) { low = $1 } END { print low ? low : "none" }' |
    grep -x "$2"
}

has_finding() {
  { berth check -o json || true; } | jq -e "any(.findings[]; .kind == \"$1\" and .pod == \"$2-labnode\")"
}

# Prints the revision to give no_alarm_since.
mark() { berth status -o json | jq .revision; }

no_alarm_since() {
  ! berth history -o json | jq -r ".events[] | select(.revision > $1 and .type == \"raised\") | .pod + \" \" + .detail" |
    grep -E '\((warning|error)\)'
}

# usage: ask SOCKET METHOD   In a set order, and less Katalyst's fields, which the kubelet lacks.
ask() {
  grpcurl -plaintext -protoset /tmp/protoset "unix://$1" "v1.PodResourcesLister/$2" |
    jq -S 'walk(if type == "object" then del(.resources) elif type == "array" then sort else . end)'
}

same_as_kubelet() {
  local method socket expected
  for method in List GetAllocatableResources; do
    expected=$(ask "$KUBELET" "$method") || return
    for socket in "$BERTH" "$FRESH"; do
      diff <(echo "$expected") <(ask "$socket" "$method") || return
    done
  done
}

has_four_devices() { status_is '[.allocatable_devices[] | select(.resolved)] | length == 4'; }

# usage: kubelet_pins yes|no   Switches its CPU and memory policies, on an empty node.
kubelet_pins() {
  local drop_in=/etc/kubernetes/kubelet.conf.d/20-unpinned.conf now=yes
  [ ! -e "$drop_in" ] || now=no
  [ "$now" != "$1" ] || return 0
  systemctl stop kubelet
  rm -f "$drop_in" /var/lib/kubelet/{cpu,memory}_manager_state
  [ "$1" = yes ] || cat >"$drop_in" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: none
memoryManagerPolicy: None
YAML
  restart_kubelet_with_devices
}

# usage: topology_policy NAME   Switches the kubelet's, on an empty node.
topology_policy() {
  ! grep -q ": $1\$" /etc/kubernetes/kubelet.conf.d/10-topology.conf || return 0
  write_topology_policy "$1"
  restart_kubelet_with_devices
}

# usage: write_kubelet_settings YAML   Over the node's own, until reset_kubelet or the next scenario.
write_kubelet_settings() {
  printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n%s\n' "$1" >"$SCENARIO_SETTINGS"
}

# usage: reset_kubelet [YAML]   Starts it with no pods and new checkpoints, and with these settings.
# shellcheck disable=SC2120  # The scenarios pass it.
reset_kubelet() {
  systemctl stop kubelet
  rm -f "$MANIFESTS"/* "$SCENARIO_SETTINGS" /var/lib/kubelet/{cpu,memory}_manager_state
  [ $# -eq 0 ] || write_kubelet_settings "$1"
  ! systemctl is-failed --quiet kubelet || systemctl reset-failed kubelet
  restart_kubelet_with_devices
}

restart_kubelet() {
  systemctl restart kubelet
  within 120 "the kubelet is back" status_is '.kubelet.settling'
  within 120 "and has settled" status_is '.kubelet.settling | not'
}

restart_kubelet_with_devices() {
  restart_kubelet
  within 120 "with its four devices" has_four_devices
}

# usage: restart_berth [CONFIG]
restart_berth() {
  mkdir -p /etc/berth
  [ $# -eq 0 ] || echo "$1" >/etc/berth/config.yaml
  serve berth /opt/berth/berth run
  within 120 "Berth is ready" curl -fsS localhost:9478/readyz
}

# usage: enforce CHANNEL SECTION
enforce() {
  kubelet_pins no
  local socket=
  [ "$1" = nri ] || socket=none
  restart_berth "{mode: enforce, nri_socket: '$socket', plugin_dir: /var/lib/berth/plugins, policies: [$2]}"
  within 60 "it enforces through $1" status_is ".enforcement.channel == \"$1\""
}

# usage: witness NAME LIMITS   A pod that says, from the inside, which CPUs and memory nodes it has.
witness() {
  # shellcheck disable=SC2016
  pod "$1" "$2" "" '/bin/sh, -c, "while :; do while read -r k v; do case $k in Cpus_allowed_list:) c=$v;; Mems_allowed_list:) echo $c $v $BERTH_CPUS;; esac; done </proc/self/status; sleep 2; done"'
}

# Each line is CPUs, memory nodes, and BERTH_CPUS if it is set.
testimony() {
  local folder
  folder=$(find /var/log/pods -maxdepth 1 -name "lab_$1-labnode_*" -printf '%T@ %p\n' | sort -n | tail -n 1 | cut -d' ' -f2)
  cat "$folder"/main/*.log | cut -d' ' -f4-
}
first_saw() { testimony "$1" | sed -n 1p; }
sees() { testimony "$1" | tail -n 1 | tee /dev/stderr | grep -qE "^$2( |\$)"; }
never_moved() { [ "$(testimony "$1" | sort -u | tee /dev/stderr | wc -l)" -eq 1 ]; }

export SPIN='while :; do :; done'

# usage: flood_nic PCI_ADDRESS   Sends from it until the unit `flood` stops. The NIC has no cable.
flood_nic() {
  local link
  link=$(basename "/sys/bus/pci/devices/$1"/net/*)
  ip address replace 192.0.2.1/24 dev "$link"
  ip link set "$link" up
  ip neighbour replace 192.0.2.2 lladdr 02:00:00:00:00:02 dev "$link"
  within 30 "the link is up" grep -x up "/sys/class/net/$link/operstate"
  serve flood -p CPUAffinity=0 bash -c 'exec 3>/dev/udp/192.0.2.2/9 4<> <(:); while :; do echo >&3; read -rt 0.002 -u 4; done'
}

# usage: interrupts_of PCI_ADDRESS
interrupts_of() { ls "/sys/bus/pci/devices/$1/msi_irqs"; }

# usage: aim_interrupts PCI_ADDRESS CPUS
aim_interrupts() {
  local number
  for number in $(interrupts_of "$1"); do echo "$2" >"/proc/irq/$number/smp_affinity_list"; done
}

# The kubelet joins the control plane that the host runs, and leaves the lab's own agent behind.
join_cluster() {
  local link
  link=$(basename /sys/bus/virtio/drivers/virtio_net/virtio*/net/*)
  ip address replace 10.0.2.15/24 dev "$link"
  ip link set "$link" up
  [ ! -d /lab/dist ] || ctr -n k8s.io images import /lab/dist/berth-*.oci.tar
  systemctl stop berth
  rm -rf /var/lib/berth /etc/berth
  mkdir -p /run/systemd/system/kubelet.service.d
  printf '[Service]\nExecStart=\n%s --kubeconfig /lab/kubelet.kubeconfig --node-ip 10.0.2.15\n' \
    "$(grep ^ExecStart /etc/systemd/system/kubelet.service)" >/run/systemd/system/kubelet.service.d/cluster.conf
  systemctl daemon-reload
  systemctl restart kubelet
}

leave_cluster() {
  if systemctl is-active --quiet card-driver; then
    systemctl stop card-driver nic-driver
    rm -f /var/lib/kubelet/plugins_registry/*-reg.sock*
    start_plugins
  fi
  rm -rf /run/systemd/system/kubelet.service.d
  systemctl daemon-reload
  systemctl restart kubelet
  within 240 "no pod of Berth's runs" not pgrep -f -- --config=/etc/berth/config.yaml
  restart_berth
}
