# shellcheck shell=bash
# A kubelet restart loses no pod, at any moment.
pod trainer "cpu: 2, memory: 256Mi, example.com/gpu: 1"
pod plain ""
within 180 "two pods run" running trainer plain
before=$(ask "$BERTH" List)
since=$(mark)
old_socket=$(stat -c %Y "$KUBELET")

systemctl restart kubelet
answers=0
saw_settling=false
deadline=$((SECONDS + 240))
until $saw_settling && status_is '.ready and (.kubelet.settling | not)' >/dev/null; do
  [ "$SECONDS" -lt "$deadline" ] || fail "the kubelet never settled"
  [ "$(ask "$BERTH" List)" = "$before" ] || fail "the list changed: $(ask "$BERTH" List)"
  answers=$((answers + 1))
  if status_is .kubelet.settling >/dev/null; then saw_settling=true; fi
done
echo "ok: $answers answers during the restart were all whole"
expect "the socket is new" test "$(stat -c %Y "$KUBELET")" -gt "$old_socket"
expect "nothing was ever released" not grep -q released <(berth history -o json | jq ".events[] | select(.revision > $since)")
within 60 "the replies equal the kubelet's" same_as_kubelet
expect "there was no false alarm" no_alarm_since "$since"
journalctl -u berth -o cat --since -3min | tail -n 6
