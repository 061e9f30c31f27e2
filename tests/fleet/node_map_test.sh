#!/usr/bin/env bash
# Drives the node map in headless Chromium: as a saved file, and as the demo serves it.
# Needs chromium, chromedriver, curl and jq.
set -euo pipefail

BERTH=${BERTH:-build/berth}
readonly SNAPSHOT=tests/data/nodes/busy PATIENCE_SECONDS=20
readonly ENTER='\uE007' ESCAPE='\uE00C' UP='\uE013'

work=$(mktemp -d)
driver_pid='' demo_pid='' session=''

fail() {
  echo "node_map_test: $*" >&2
  exit 1
}

stop() {
  kill "$1" 2>/dev/null || true
  wait "$1" 2>/dev/null || true
}

clean_up() {
  [[ -z $session ]] || (webdriver DELETE "$session" >/dev/null) || true
  [[ -z $driver_pid ]] || stop "$driver_pid"
  [[ -z $demo_pid ]] || stop "$demo_pid"
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' INT TERM

# expect WHAT WANTED COMMAND...: runs the command until it prints WANTED.
expect() {
  local what=$1 wanted=$2 got deadline=$((SECONDS + PATIENCE_SECONDS))
  shift 2
  while true; do
    got=$("$@") || fail "$what: could not check"
    [[ $got != "$wanted" ]] || return 0
    ((SECONDS < deadline)) || fail "$what: wanted $wanted, got $got"
    sleep 0.1
  done
}

# first_match FILE REGEX: waits for a program to log it.
first_match() {
  local deadline=$((SECONDS + PATIENCE_SECONDS))
  until grep -soEm1 "$2" "$1"; do
    ((SECONDS < deadline)) || fail "no '$2' in: $(cat "$1")"
    sleep 0.1
  done
}

# webdriver METHOD URL [BODY]: prints the reply's value.
webdriver() {
  curl -sS --noproxy '*' --max-time 60 -X "$1" -H 'Content-Type: application/json' \
    -d "${3:-"{}"}" "$2" |
    jq -c '.value | if type == "object" and has("error") then error(.message) else . end'
}
post() { webdriver POST "$session/$1" "${2:-}"; }

# page EXPRESSION [ARGUMENT]: prints its value in the page, as JSON.
page() {
  # shellcheck disable=SC2016  # The dollars are jq's.
  post execute/sync "$(jq -n --arg code "$1" --arg argument "${2:-}" '{args: [$argument], script: "
    const [argument] = arguments, all = selector => [...document.querySelectorAll(selector)];
    const data = (selector, key) => all(selector).map(element => element.dataset[key]).sort();
    const text = selector => all(selector).map(element => element.textContent).join();
    return \($code);"}')"
}

visit() {
  post url "$(jq -n --arg url "$1" '{$url}')" >/dev/null
  expect_quiet_console
}

click() {
  local element
  element=$(post element "$(jq -n --arg value "$1" '{using: "css selector", $value}')")
  post "element/$(jq -r '.[]' <<<"$element")/click" >/dev/null
}

press() {
  post actions "$(jq -n "{actions: [{type: \"key\", id: \"keyboard\",
    actions: [{type: (\"keyDown\", \"keyUp\"), value: \"$1\"}]}]}")" >/dev/null
}

expect_quiet_console() {
  local lines
  lines=$(post se/log '{"type": "browser"}' | jq -r '.[] | select(.level != "INFO") | .message')
  [[ -z $lines ]] || fail "the console has: $lines"
}

row_of() { echo "#pods [title='$1']"; }

highlighted() {
  page '[data(".cpu.chosen", "cpu"), data(".block.chosen", "memory"),
         data(".device.chosen", "device")].map(String).join(" | ")' | jq -r .
}

save() { "$BERTH" status -o html --from "$1" >"$work/$2"; }

start_browser() {
  local program port flags
  for program in chromium chromedriver curl jq; do
    command -v "$program" >/dev/null || fail "$program is not on PATH"
  done
  flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' '--window-size=1280,900'
    "--user-data-dir=$work/profile")
  ((EUID != 0)) || flags+=(--no-sandbox)
  HOME=$work TMPDIR=$work chromedriver --port=0 >"$work/driver.log" 2>&1 &
  driver_pid=$!
  port=$(first_match "$work/driver.log" 'successfully on port [0-9]+\.' | tr -dc 0-9)
  local url=http://127.0.0.1:$port/session id
  id=$(webdriver POST "$url" "$(printf '%s\n' "${flags[@]}" |
    jq -Rn --arg binary "$(command -v chromium)" '{capabilities: {alwaysMatch: {
      "goog:chromeOptions": {$binary, args: [inputs]}, "goog:loggingPrefs": {browser: "ALL"}}}}')" |
    jq -r .sessionId)
  session=$url/$id
}

check_saved_page() {
  local node
  node=$("$BERTH" status -o json --from "$SNAPSHOT")
  save "$SNAPSHOT" saved.html
  visit "file://$work/saved.html"
  expect 'the state of a saved page' '"Saved copy"' page 'text("#state")'
  expect 'threads and their uses' \
    "\"0 reserved,$(printf '%s exclusive,' {1..6})7 shared\"" \
    page 'all(".cpu").map(cell => cell.dataset.cpu + " " + cell.dataset.use).sort().join()'
  expect devices "$(jq -c '[.topology.devices[].pci_address, (.allocatable_devices[] |
    select(.resolved | not) | "\(.resource) \(.id)")] | sort' <<<"$node")" \
    page 'data(".device", "device")'
  expect findings "$(jq -c '[.findings[].message]' <<<"$node")" \
    page 'all(".finding > p").map(p => p.textContent)'
}

check_choosing() {
  local trainer='2,3 | hugepages-2Mi@0,memory@0 | 0000:41:00.0,0000:42:00.0'
  click "$(row_of ml/trainer-labnode)"
  expect 'a pod chosen in the list' "$trainer" highlighted
  expect 'the fragment' '"#pod=ml/trainer-labnode"' page location.hash
  expect 'how the rest is dimmed' '[false,true]' page \
    '[".cpu.chosen", ".cpu:not(.chosen)"].map(kind => getComputedStyle(all(kind)[0]).opacity < 1)'
  press "$UP"
  press "$ENTER"
  expect 'a pod chosen by keyboard' '1 | memory@0 | ' highlighted
  press "$ESCAPE"
  expect 'no pod chosen' ' |  | ' highlighted
  click '[data-cpu="5"]'
  expect 'a pod chosen on the map' '4,5,6 | memory@1 | 0000:81:00.0' highlighted
  visit about:blank
  visit "file://$work/saved.html#pod=ml/infer-b-labnode"
  expect 'a pod chosen by the URL' ' |  | 0000:81:00.0,example.com/two-nodes bridge-0' highlighted
}

check_colour_schemes() {
  local scheme wanted
  for scheme in light dark; do
    post goog/cdp/execute "$(jq -n --arg value "$scheme" '{cmd: "Emulation.setEmulatedMedia",
      params: {features: [{name: "prefers-color-scheme", $value}]}}')" >/dev/null
    [[ $scheme == light ]] && wanted='["light","dark"]' || wanted='["dark","light"]'
    expect "paper and ink in the $scheme scheme" "$wanted" page '["backgroundColor", "color"]
      .map(key => getComputedStyle(document.body)[key].match(/\d+/)[0] > 127 ? "light" : "dark")'
  done
}

check_markup_stays_text() {
  local name='</script><!--<script>x="&amp;%"</script><img src=x onerror=alert(1)>@NODE@' file
  cp -r "$SNAPSHOT" "$work/markup"
  # This pod has a finding, so its name is in the list, in the findings and in tooltips.
  for file in list.json cri.json; do
    jq --arg name "$name" 'walk(if . == "split-labnode" then $name else . end)' \
      "$SNAPSHOT/$file" >"$work/markup/$file"
  done
  save "$work/markup" markup.html
  visit "file://$work/markup.html"
  click '[data-cpu="5"]'
  expect 'the pod with markup in its name' '4,5,6 | memory@1 | 0000:81:00.0' highlighted
  expect 'markup as text' '[true,true]' page \
    '["#pods", "#findings"].map(where => text(where).includes(argument))' "ml/$name"
  expect 'scripts and images' 2 page 'all("script, img").length'
  expect_quiet_console
}

check_served_page() {
  local url before
  "$BERTH" demo --listen 127.0.0.1:0 >"$work/demo.log" 2>&1 &
  demo_pid=$!
  url=$(first_match "$work/demo.log" 'http://127\.0\.0\.1:[0-9]+/')
  visit "${url%%$'\n'*}"
  expect 'the state of a served page' '"Live"' page 'text("#state")'
  expect "the demo's threads, and its devices under switches" '[64,22]' \
    page '[all(".cpu").length, all(".switch .device").length]'
  click "$(row_of ml/trainer)"
  before=$(highlighted)
  [[ $before == 1,2,3,* ]] || fail "the demo's trainer has $before"

  # No job of the demo's has the name of an earlier one.
  page 'window.earlier = data(".pod", "pods")' >/dev/null
  expect 'a new pod on the map' true page \
    'data(".cpu[data-pods]", "pods").some(pods => !window.earlier.includes(pods))'
  expect 'the choice after an update' "$before" highlighted
  expect 'the focus after an update' '"ml/trainer"' page document.activeElement.title
  expect_quiet_console
}

# The demo never rests and never loses its kubelet, so these replies are made up.
check_agent_without_kubelet() {
  page '{run() {
    const node = JSON.parse(text("#node"));
    Object.assign(node, {ready: false, pods: [], kubelet: {...node.kubelet, known: false}});
    Object.assign(window, {asked: [], realFetch: window.fetch, async fetch(url) {
      window.asked.push(url);
      return new Response(url === "version" ? "constant" : JSON.stringify(node));
    }});
  }}.run()' >/dev/null
  expect 'requests while nothing changes' '["version","node.json","version","version"]' \
    page 'window.asked.slice(window.asked.indexOf("version")).slice(0, 4)'
  expect 'the notices' '"This view is stale.,The pods are unknown."' page 'text("#notices b")'
  expect 'the uses of threads' '["reserved","unknown"]' page '[...new Set(data(".cpu", "use"))]'
  expect_quiet_console
}

check_lost_agent() {
  stop "$demo_pid"
  demo_pid=''
  page 'void (window.fetch = window.realFetch)' >/dev/null
  expect 'the state without an agent' '"Unreachable"' page 'text("#state")'
  expect 'the last view' 64 page 'all(".cpu").length'
}

start_browser
check_saved_page
check_choosing
check_colour_schemes
check_markup_stays_text
check_served_page
check_agent_without_kubelet
check_lost_agent
echo "node_map_test: passed in $SECONDS s"
