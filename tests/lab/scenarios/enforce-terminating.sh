# shellcheck shell=bash
# Berth restarts while a pod is terminating, and holds up no other pod.
enforce nri '{policy: closest}'
# Its first process ignores SIGTERM, so it stays for the whole grace period.
GRACE=200 pod slow "cpu: 200m"
within 180 "a pod with a long grace period runs" running slow
pid=$(processes_of slow)
trap 'kill -KILL "$pid" 2>/dev/null || true' EXIT
delete slow
within 60 "it is terminating" status_is '.pods[0].listed == false'

restart_berth
witness next "cpu: 2, memory: 64Mi"
within 90 "the next pod starts, and is pinned through CRI" sees next "2-3 0"
expect "while the first still runs" kill -0 "$pid"
within 15 "a finding says why NRI waits" status_is \
  'any(.findings[]; .kind == "nri_disconnected" and (.message | contains("lab/slow-labnode")))'

kill -KILL "$pid"
within 60 "NRI connects when the pod has gone" status_is '.enforcement.channel == "nri" and all(.findings[]; .severity == "info")'
expect "and nothing has stalled" grep -x 'berth_nri_stalls_total 0' <(curl -fsS localhost:9478/metrics)
