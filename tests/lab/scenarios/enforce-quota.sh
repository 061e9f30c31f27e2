# shellcheck shell=bash
# A running container's quota is lifted through CRI, and the updates then end.
enforce cri '{policy: closest}'
witness pinned "cpu: 2, memory: 64Mi"
within 180 "a running container is pinned" sees pinned "2-3 0"
within 60 "Berth knows it" running pinned
within 30 "its quota is lifted" quota_is pinned none

metric() { curl -fsS localhost:9478/metrics | awk -v name="$1" '$1 == name { print $2 }'; }
# usage: passes COUNT   Waits until the actuators have run so many more times.
passes() {
  local reads='berth_source_reads_total{source="placement"}' until
  until=$(($(metric "$reads") + $1))
  has_run() { [ "$(metric "$reads")" -ge "$until" ]; }
  within 90 "the actuators run $1 more times" has_run
}
passes 2
updates=$(metric 'berth_container_updates_total{result="sent"}')
passes 8
expect "there were $updates updates, and no more" test "$(metric 'berth_container_updates_total{result="sent"}')" = "$updates"
expect "and no warning" berth check

berth release --all
expect "release gives the quota back" quota_is pinned 200000
rm /var/lib/berth/released
