#!/usr/bin/env bash
# The host's side of the lab: builds, boots and drives a real two-socket node under QEMU.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/common.sh
source scripts/common.sh
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
# shellcheck source=tests/lab/nodes.sh
source tests/lab/nodes.sh

LAB=$CACHE/lab
RUN=$LAB/run
SHARE=$RUN/share

usage() {
  cat <<TEXT
usage: ./dev lab [SCENARIO...]   run scenarios (default: the node's); boots the node unless it is up
       ./dev lab up              boot the node, start the kubelet and Berth, and leave it running
       ./dev lab shell           open its console (Ctrl-] leaves it)
       ./dev lab exec COMMAND    run a command on it
       ./dev lab down            stop it

--node NAME, before the rest, picks the node's software: $(all_nodes)

scenarios: $(all_scenarios | xargs)
TEXT
}

all_scenarios() { scenarios_of default; }

# Prints the folder of the cached image, building it if its inputs have changed.
image() {
  local tools=$LAB/kubernetes-$KUBERNETES digest
  if [ ! -x "$tools/bin/kubelet" ]; then
    command -v micromamba >/dev/null || die "the lab gets the kubelet from conda-forge: install micromamba"
    micromamba create -q -y -p "$tools" -c conda-forge "kubernetes-node=$KUBERNETES" grpcurl >&2 || exit
  fi
  digest=$(find tests/lab/image.sh tests/lab/guest -type f | sort | xargs sha256sum | sha256sum)
  local folder=$LAB/image-$KUBERNETES-${digest:0:12}
  if [ ! -d "$folder" ]; then
    rm -rf "$LAB"/image-*
    as_root tests/lab/image.sh "$folder" "$tools" >&2 || exit
  fi
  echo "$folder"
}

# The command line is checked because a stale file's pid may have been reused.
is_up() { [ -f "$RUN/pid" ] && grep -qsF "$RUN/pid" "/proc/$(cat "$RUN/pid")/cmdline"; }

start_qemu() {
  need mmdebstrap debian-archive-keyring qemu-system-x86 e2fsprogs busybox-static jq socat procps
  mkdir -p "$LAB"
  local folder software node nodes=() kernel=debian13 kernel_options=
  folder=$(image)
  software=$(software_of "$NODE")
  rm -rf "$RUN"
  mkdir -p "$SHARE/jobs"
  echo "$NODE" >"$SHARE/node"
  cp -r "$software" "$SHARE/software"
  if [ "$NODE" = cgroup1 ]; then
    kernel=debian12
    kernel_options='systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1'
  fi
  for node in 0 1; do
    nodes+=(
      -object "memory-backend-ram,id=ram$node,size=3G"
      -numa "node,nodeid=$node,cpus=$((node * 4))-$((node * 4 + 3)),memdev=ram$node"
      -device "pxb-pcie,id=host$node,bus_nr=$((64 + node * 64)),numa_node=$node,bus=pcie.0"
      -device "pcie-root-port,id=gpu$node,bus=host$node,chassis=$((node + 1)),slot=0"
      -device "bochs-display,bus=gpu$node,romfile="
      -device "pcie-root-port,id=nic$node,bus=host$node,chassis=$((node + 1)),slot=1"
      -device "e1000e,bus=nic$node,romfile="
    )
  done
  # The guest's one way out leads to a control plane on the host's loopback.
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec socat - "TCP:127.0.0.1:$(cat "%s/cluster/port")" 2>/dev/null\n' "$RUN" >"$RUN/to-api"
  chmod +x "$RUN/to-api"
  echo "lab: booting $NODE" >&2
  # An oops panics, a panic reboots at once, and a reboot ends QEMU: so a dead guest is soon seen.
  qemu-system-x86_64 -machine q35 -accel tcg,thread=multi -cpu Nehalem -m 6G \
    -smp 8,sockets=2,cores=2,threads=2 "${nodes[@]}" -numa dist,src=0,dst=1,val=21 \
    -kernel "$folder/kernel-$kernel" -initrd "$folder/initrd-$kernel" \
    -append "root=/dev/vda rw console=ttyS0 mitigations=off quiet oops=panic panic=-1 $kernel_options" -no-reboot \
    -drive "file=$folder/disk.img,format=raw,if=none,id=disk,snapshot=on" \
    -device virtio-blk-pci,drive=disk,bus=pcie.0 \
    -fsdev "local,id=share,path=$SHARE,security_model=none" \
    -device virtio-9p-pci,fsdev=share,mount_tag=lab,bus=pcie.0 \
    -chardev "socket,id=console,path=$RUN/console,server=on,wait=off,logfile=$RUN/console.log" \
    -netdev "user,id=api,restrict=on,ipv6=off,guestfwd=tcp:10.0.2.100:6443-cmd:$RUN/to-api" \
    -device virtio-net-pci,netdev=api,bus=pcie.0,romfile= \
    -serial chardev:console -vga none -display none -daemonize -pidfile "$RUN/pid" \
    2>"$RUN/qemu.log" || die "QEMU did not start: $(cat "$RUN/qemu.log")"
}

# The kernel patches its own code as it boots too, which now and then kills it under QEMU.
boot() {
  for _ in 1 2 3; do
    down
    start_qemu
    if wait_for "$SHARE/heartbeat" 600; then return; fi
    show_console
  done
  die "the node did not boot in three tries"
}

# A guest can also freeze without a panic, and then only its heartbeat tells.
is_alive() {
  local silent=30
  is_up || return
  [ ! -e "$SHARE/heartbeat" ] || [ $((EPOCHSECONDS - $(stat -c %Y "$SHARE/heartbeat"))) -lt "$silent" ]
}

show_console() {
  echo "lab: the last lines of the node's console:"
  tail -n 60 "$RUN/console.log" | tr -d '\r'
} >&2

# usage: wait_for FILE SECONDS   Fails if the guest dies first.
wait_for() {
  local deadline=$((SECONDS + $2))
  until [ -e "$1" ]; do
    if ! is_alive; then
      echo "lab: the node has died, rebooted or frozen" >&2
      return 1
    elif [ "$SECONDS" -ge "$deadline" ]; then
      echo "lab: no answer from the node in $2 s" >&2
      return 1
    fi
    sleep 0.5
  done
}

down() {
  is_up || return 0
  local pid
  pid=$(cat "$RUN/pid")
  kill -KILL "$pid"
  while is_up; do sleep 0.1; done
}

# Runs a command in the guest, passing on its output and status.
guest() {
  is_up || die "the node is not running; try ./dev lab up"
  local job waiter
  job=$SHARE/jobs/$(date +%s%N)
  echo "$*" >"$job.new"
  : >"$job.out"
  mv "$job.new" "$job.job"
  wait_for "$job.status" 1800 &
  waiter=$!
  tail -n +1 -s 0.2 -f --pid "$waiter" "$job.out"
  wait "$waiter" && return "$(cat "$job.status")"
}

# The guest is a newer Debian, so the programs bring every library but the C and C++ runtimes.
deploy() {
  rm -rf "$SHARE/berth" "$SHARE/dist"
  mkdir -p "$SHARE/berth/lib"
  cp -r build/berth build/examples/berth-example-plugin build/tests/lab/lab-{device-plugin,dra-driver,list-latency} \
    tests/lab/{node.sh,verbs.sh,kubelet.yaml,scenarios} "$SHARE/berth/"
  ldd build/berth | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|stdc\+\+|gcc_s|udev)\.so/ { print $3 }' |
    xargs -r cp -t "$SHARE/berth/lib"
  on_node set_up_node
}

on_node() { guest "source /lab/berth/node.sh; $1"; }

# A scenario of tests/lab/cluster runs on the host, with the node joined to a control plane.
in_cluster() (
  # Not local, since the trap runs after a failure has left the function.
  plane=tests/fleet/control_plane.sh
  use_kubernetes || die "this scenario gets its control plane from conda-forge: install micromamba"
  # shellcheck source=tests/lab/verbs.sh
  source tests/lab/verbs.sh
  export KUBECONFIG=$RUN/cluster/admin.kubeconfig LAST_OUTPUT=$RUN/last
  trap '[ $? -eq 0 ] || kubectl describe pods -A | tail -n 60; "$plane" down "$RUN/cluster"; on_node leave_cluster' EXIT
  "$plane" up "$RUN/cluster" --controllers
  kubectl apply -f tests/fleet/topology_crd.yaml
  cp "$RUN/cluster/kubelet.kubeconfig" "$SHARE/"
  on_node "begin_scenario $1; join_cluster"
  within 180 "the node joins" kubectl get node labnode
  # shellcheck source=/dev/null
  source "tests/lab/cluster/$1.sh"
)

run_scenario() {
  if [[ $1 == @(systemd|helm|rollout) ]] && [ ! -d "$SHARE/dist" ]; then
    BERTH=build/berth COMPRESSION=1 scripts/package.sh "$SHARE/dist" >/dev/null
  fi
  if [ -f "tests/lab/cluster/$1.sh" ]; then
    in_cluster "$1"
  else
    on_node "begin_scenario $1; source /lab/berth/scenarios/$1.sh"
  fi
}

run_scenarios() {
  local name passed=0 failed=0
  for name in "$@"; do
    all_scenarios | grep -qxF "$name" || die "no scenario '$name'; there are: $(all_scenarios | xargs)"
  done
  build berth berth-example-plugin lab-device-plugin lab-dra-driver lab-list-latency
  is_up || trap down EXIT
  local deployed=no scenario
  for name in "$@"; do
    if ! is_alive; then
      boot
      deployed=no
    fi
    echo "== $name"
    # Not in a condition, where a failing command would no longer end the scenario.
    {
      [ "$deployed" = yes ] || deploy
      run_scenario "$name"
    } &
    scenario=$!
    while kill -0 "$scenario" 2>/dev/null && is_alive; do sleep 0.5; done
    if ! is_alive; then
      # A scenario that runs on the host would wait out its own time limit.
      pkill -P "$scenario" || true
      echo "lab: the node died, rebooted or froze during $name" >&2
      show_console
      down
    fi
    if wait "$scenario"; then
      deployed=yes
      passed=$((passed + 1))
    else
      deployed=no
      echo "FAILED: $name"
      failed=$((failed + 1))
    fi
  done
  echo "$passed passed, $failed failed"
  [ "$failed" -eq 0 ]
}

NODE=default
if is_up; then NODE=$(cat "$SHARE/node"); fi
if [ "${1:-}" = --node ]; then
  [[ " $(all_nodes) " = *" ${2:-} "* ]] || die "no node '${2:-}'; there are: $(all_nodes)"
  ! is_up || [ "$NODE" = "$2" ] || [ "${3:-}" = down ] || die "the node $NODE is running; stop it with ./dev lab down"
  NODE=$2
  shift 2
fi

case "${1:-}" in
  help | -h | --help) usage ;;
  up)
    build berth berth-example-plugin lab-device-plugin lab-dra-driver lab-list-latency
    is_alive || boot
    deploy
    ;;
  down) down ;;
  exec)
    guest "${@:2}" || {
      status=$?
      is_alive || show_console
      exit "$status"
    }
    ;;
  shell)
    is_up || die "the node is not running; try ./dev lab up"
    need socat
    socat -,rawer,escape=0x1d "unix-connect:$RUN/console"
    ;;
  "")
    mapfile -t names < <(scenarios_of "$NODE")
    run_scenarios "${names[@]}"
    ;;
  *) run_scenarios "$@" ;;
esac
