#!/usr/bin/env bash
# A real Kubernetes control plane for tests, on free loopback ports. Its programs must be on PATH.
set -euo pipefail

usage() {
  cat >&2 <<TEXT
usage: $0 up DIR [--controllers]   start etcd and the API server, and wait for them
       $0 stop DIR                 stop the API server alone
       $0 start DIR                start it again, with the same port and data
       $0 down DIR                 stop everything

--controllers adds the controller manager and the scheduler. DIR gets ca.crt, ca.key, port,
admin.kubeconfig, kubelet.kubeconfig (for the lab's guest), audit.log, and each program's log.
TEXT
  exit 2
}

# Where the lab's guest finds the API server.
GUEST_ADDRESS=10.0.2.100

die() {
  echo "control plane: $*" >&2
  exit 1
}

# Prints ports that nothing listens on. They are below those that the kernel gives to outgoing
# connections, so none is taken while the API server is stopped.
free_ports() {
  local port wanted=$1
  for port in $(shuf -i 15000-29999 -n 200); do
    if ! (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
      echo "$port"
      [ $((--wanted)) -gt 0 ] || return 0
    fi
  done
}

# usage: launch PROGRAM ARGUMENT...
launch() {
  setsid "$@" </dev/null >>"$DIR/$1.log" 2>&1 &
  echo $! >"$DIR/$1.pid"
  # Until the child has become the program, `alive` would not know it.
  until alive "$1" || ! kill -0 $! 2>/dev/null; do sleep 0.01; done
}

# The command line is checked because a stale file's pid may have been reused.
alive() { [ -f "$DIR/$1.pid" ] && grep -qsF "$DIR/" "/proc/$(cat "$DIR/$1.pid")/cmdline"; }

# Kills, because on SIGTERM the API server waits up to a minute for open watches. A process holds
# its port until its last thread has gone, which is later than it loses its command line.
halt() {
  local pid deadline=$((SECONDS + 30))
  if alive "$1"; then
    pid=$(cat "$DIR/$1.pid")
    kill -KILL "$pid" 2>/dev/null || true
    while grep -qsE '^State:\s[^ZX]' "/proc/$pid/task"/*/status; do
      [ "$SECONDS" -lt "$deadline" ] || die "$1 ($pid) does not end"
      sleep 0.05
    done
  fi
  rm -f "$DIR/$1.pid"
}

# usage: await PROGRAM PATH   Waits until the API server answers PATH.
await() {
  local deadline=$((SECONDS + 180))
  until curl -fs -o /dev/null -m 5 --noproxy '*' --cacert "$DIR/ca.crt" \
    -H "Authorization: Bearer $(cut -d, -f1 "$DIR/tokens.csv")" "https://127.0.0.1:$(cat "$DIR/port")$2"; do
    alive etcd || die "etcd has ended:"$'\n'"$(tail -n 20 "$DIR/etcd.log")"
    if ! alive "$1" || [ "$SECONDS" -ge "$deadline" ]; then
      die "$1 did not become ready:"$'\n'"$(tail -n 20 "$DIR/$1.log")"
    fi
    sleep 0.2
  done
}

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$DIR/$1.key"; }

# usage: certify NAME SUBJECT EXTENSION...
certify() {
  new_key "$1"
  openssl req -new -key "$DIR/$1.key" -subj "$2" |
    openssl x509 -req -CA "$DIR/ca.crt" -CAkey "$DIR/ca.key" -set_serial "0x$(openssl rand -hex 8)" -days 30 \
      -extfile <(printf '%s\n' "${@:3}") -out "$DIR/$1.crt" 2>>"$DIR/openssl.log"
}

# usage: write_kubeconfig NAME SERVER CREDENTIAL...
write_kubeconfig() {
  cat >"$DIR/$1.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: {cluster: test, user: $1}
clusters:
  - name: test
    cluster:
      server: $2
      certificate-authority-data: $(base64 -w0 "$DIR/ca.crt")
users:
  - name: $1
    user:
$(printf '      %s\n' "${@:3}")
YAML
}

write_credentials() {
  local token
  new_key ca
  openssl req -x509 -new -key "$DIR/ca.key" -subj /CN=berth-test-ca -days 30 -out "$DIR/ca.crt"
  certify server /CN=kube-apiserver extendedKeyUsage=serverAuth "subjectAltName=IP:127.0.0.1,IP:$GUEST_ADDRESS"
  certify kubelet /O=system:nodes/CN=system:node:labnode extendedKeyUsage=clientAuth
  certify admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth
  new_key accounts
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  write_kubeconfig admin "https://127.0.0.1:$(cat "$DIR/port")" "token: \"$token\""
  write_kubeconfig kubelet "https://$GUEST_ADDRESS:6443" \
    "client-certificate-data: $(base64 -w0 "$DIR/kubelet.crt")" "client-key-data: $(base64 -w0 "$DIR/kubelet.key")"
}

start_api_server() {
  alive etcd || die "nothing is up in $DIR"
  alive kube-apiserver || launch kube-apiserver \
    --bind-address 127.0.0.1 --secure-port "$(cat "$DIR/port")" \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
    --etcd-servers "http://127.0.0.1:$(cat "$DIR/etcd.port")" \
    --tls-cert-file "$DIR/server.crt" --tls-private-key-file "$DIR/server.key" \
    --client-ca-file "$DIR/ca.crt" --token-auth-file "$DIR/tokens.csv" \
    --authorization-mode Node,RBAC --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$DIR/accounts.key" --service-account-signing-key-file "$DIR/accounts.key" \
    --audit-policy-file "$DIR/audit.yaml" --audit-log-path "$DIR/audit.log"
  await kube-apiserver /readyz
  await kube-apiserver /api/v1/namespaces/default
}

start_controllers() {
  local common=(--kubeconfig "$DIR/admin.kubeconfig" --secure-port 0 --leader-elect=false)
  launch kube-scheduler "${common[@]}"
  launch kube-controller-manager "${common[@]}" --root-ca-file "$DIR/ca.crt" \
    --service-account-private-key-file "$DIR/accounts.key" --flex-volume-plugin-dir "$DIR/flex"
  await kube-controller-manager /api/v1/namespaces/default/serviceaccounts/default
  await kube-controller-manager /api/v1/namespaces/default/configmaps/kube-root-ca.crt
  alive kube-scheduler || die "kube-scheduler has ended:"$'\n'"$(tail -n 20 "$DIR/kube-scheduler.log")"
}

up() {
  local ports
  ! alive etcd || die "one is already up in $DIR"
  trap down EXIT
  rm -rf "$DIR/etcd" "$DIR/audit.log"
  mapfile -t ports < <(free_ports 3)
  echo "${ports[0]}" >"$DIR/port"
  echo "${ports[1]}" >"$DIR/etcd.port"
  local client=http://127.0.0.1:${ports[1]} peer=http://127.0.0.1:${ports[2]}
  launch etcd --name test --data-dir "$DIR/etcd" --listen-client-urls "$client" --advertise-client-urls "$client" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "test=$peer"
  write_credentials
  cat >"$DIR/audit.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
YAML
  start_api_server
  [ -z "${1:-}" ] || start_controllers
  trap - EXIT
}

down() {
  local program
  for program in kube-scheduler kube-controller-manager kube-apiserver etcd; do halt "$program"; done
}

[ $# -ge 2 ] || usage
DIR=$(realpath -m "$2")
umask 077
case "$1 ${*:3}" in
  "up " | "up --controllers")
    mkdir -p "$DIR"
    up "${3:-}"
    ;;
  "stop ") halt kube-apiserver ;;
  "start ") start_api_server ;;
  "down ") down ;;
  *) usage ;;
esac
