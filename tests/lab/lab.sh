#!/usr/bin/env bash
# The host's side of the lab: builds, boots and drives a real two-socket node under QEMU.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

KUBERNETES=1.34.3
LAB=$CACHE/lab
RUN=$LAB/run
SHARE=$RUN/share

usage() {
  cat <<TEXT
usage: ./dev lab [SCENARIO...]   run scenarios (default: all); boots the node unless it is up
       ./dev lab up              boot the node, start the kubelet and Berth, and leave it running
       ./dev lab shell           open its console (Ctrl-] leaves it)
       ./dev lab exec COMMAND    run a command on it
       ./dev lab down            stop it

scenarios: $(all_scenarios | xargs)
TEXT
}

all_scenarios() { basename -s .sh tests/lab/scenarios/*.sh; }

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

boot() {
  need mmdebstrap debian-archive-keyring qemu-system-x86 e2fsprogs busybox-static jq
  mkdir -p "$LAB"
  local folder node nodes=()
  folder=$(image)
  rm -rf "$RUN"
  mkdir -p "$SHARE/jobs"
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
  echo "lab: booting" >&2
  qemu-system-x86_64 -machine q35 -accel tcg,thread=multi -cpu Nehalem -m 6G \
    -smp 8,sockets=2,cores=2,threads=2 "${nodes[@]}" -numa dist,src=0,dst=1,val=21 \
    -kernel "$folder/kernel" -initrd "$folder/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 mitigations=off quiet' \
    -drive "file=$folder/disk.img,format=raw,if=none,id=disk,snapshot=on" \
    -device virtio-blk-pci,drive=disk,bus=pcie.0 \
    -fsdev "local,id=share,path=$SHARE,security_model=none" \
    -device virtio-9p-pci,fsdev=share,mount_tag=lab,bus=pcie.0 \
    -chardev "socket,id=console,path=$RUN/console,server=on,wait=off,logfile=$RUN/console.log" \
    -serial chardev:console -nic none -vga none -display none -daemonize -pidfile "$RUN/pid" \
    2>"$RUN/qemu.log" || die "QEMU did not start: $(cat "$RUN/qemu.log")"
  wait_for "$SHARE/booted" 600
}

wait_for() {
  local deadline=$((SECONDS + $2))
  until [ -e "$1" ]; do
    is_up || die "the node is not running; see $RUN/console.log"
    [ "$SECONDS" -lt "$deadline" ] || die "no answer from the node in $2 s; see $RUN/console.log"
    sleep 0.5
  done
}

down() { if is_up; then kill "$(cat "$RUN/pid")"; fi; }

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
  rm -rf "$SHARE/berth"
  mkdir -p "$SHARE/berth/lib"
  cp -r build/berth build/examples/berth-example-plugin build/tests/lab/lab-device-plugin \
    tests/lab/{node.sh,kubelet.yaml,scenarios} "$SHARE/berth/"
  ldd build/berth | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|stdc\+\+|gcc_s|udev)\.so/ { print $3 }' |
    xargs -r cp -t "$SHARE/berth/lib"
  guest 'source /lab/berth/node.sh; set_up_node'
}

run_scenarios() {
  local name passed=0 failed=0
  for name in "$@"; do
    [ -f "tests/lab/scenarios/$name.sh" ] || die "no scenario '$name'; there are: $(all_scenarios | xargs)"
  done
  build berth berth-example-plugin lab-device-plugin
  if ! is_up; then
    trap down EXIT
    boot
  fi
  deploy
  for name in "$@"; do
    echo "== $name"
    if guest "source /lab/berth/node.sh; begin_scenario $name; source /lab/berth/scenarios/$name.sh"; then
      passed=$((passed + 1))
    else
      echo "FAILED: $name"
      failed=$((failed + 1))
    fi
  done
  echo "$passed passed, $failed failed"
  [ "$failed" -eq 0 ]
}

case "${1:-}" in
  help | -h | --help) usage ;;
  up)
    build berth berth-example-plugin lab-device-plugin
    is_up || boot
    deploy
    ;;
  down) down ;;
  exec) guest "${@:2}" ;;
  shell)
    is_up || die "the node is not running; try ./dev lab up"
    need socat
    socat -,rawer,escape=0x1d "unix-connect:$RUN/console"
    ;;
  "")
    mapfile -t names < <(all_scenarios)
    run_scenarios "${names[@]}"
    ;;
  *) run_scenarios "$@" ;;
esac
