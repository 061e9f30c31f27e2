#!/usr/bin/env bash
# Drives the node map in headless Chromium: as a saved file, and as the demo serves it.
# Needs chromium, chromedriver, curl and jq.
set -euo pipefail

BERTH=${BERTH:-build/berth}
readonly SNAPSHOT=tests/data/nodes/busy PATIENCE_SECONDS=20
readonly ENTER='\uE007' ESCAPE='\uE00C' UP='\uE013' RIGHT='\uE014'

work=$(mktemp -d)
driver_pid='' demo_pid='' demo_url='' session=''

fail() {
  echo "node_map_test: $*" >&2
  exit 1
}

stop() {
  kill "$1" 2>/dev/null || true
  kill -CONT "$1" 2>/dev/null || true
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

# usage: mouse ACTIONS   They are WebDriver's, as JSON.
mouse() {
  post actions "{\"actions\": [{\"type\": \"pointer\", \"id\": \"mouse\", \"actions\": [$1]}]}" >/dev/null
}

move_mouse_away() { mouse '{"type": "pointerMove", "x": 1, "y": 1}'; }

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
  expect 'a saved page has its date' true page '/^Saved copy of .*20\d\d/.test(text("#state"))'
  expect 'what is free' '"0 of 4 CPUs free · 0 of 1 GPU free,1 of 4 CPUs free · 0 of 1 GPU free"' \
    page 'text(".free:not(:empty)")'
  expect 'the letters of berth status' \
    "$("$BERTH" status --from "$SNAPSHOT" | sed -nE 's|^ {9}(.)  (.*/.*)/[^ ]* .*|\1 \2|p' | LC_ALL=C sort -u | jq -Rnc '[inputs]')" \
    page '[...new Set(all(".cpu[data-pods]").map(cell => cell.firstChild.textContent + " " + JSON.parse(cell.dataset.pods)))].sort()'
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
  expect 'a pod chosen by keyboard' '4,5,6 | memory@1 | 0000:81:00.0' highlighted
  press "$ESCAPE"
  expect 'no pod chosen' ' |  | ' highlighted
  click '[data-cpu="5"]'
  expect 'a pod chosen on the map' '4,5,6 | memory@1 | 0000:81:00.0' highlighted
  visit about:blank
  visit "file://$work/saved.html#pod=ml/infer-b-labnode"
  expect 'a pod chosen by the URL' ' |  | 0000:81:00.0,example.com/two-nodes bridge-0' highlighted
}

type_filter() {
  page '{run() { filter.value = argument; filter.dispatchEvent(new Event("input")); }}.run()' "$1" >/dev/null
}

check_reaching_hardware() {
  visit "file://$work/saved.html#"
  page 'all("[data-cpu=\"4\"]")[0].focus()' >/dev/null
  press "$RIGHT"
  press "$ENTER"
  expect 'a CPU chosen by keyboard' '"#pod=ml/split-labnode"' page location.hash
  expect "the pod's details have its finding, and its GPU's place" '[true,true]' page \
    '["split_core", "0000:81:00.0 on NUMA node 1"].map(part => text("#detail").includes(part))'
  press "$ESCAPE"
  click '[data-device="0000:81:00.0"] [data-pods="[\"ml/infer-b-labnode\"]"]'
  expect "a shared GPU's badge picks its own pod" '"#pod=ml/infer-b-labnode"' page location.hash
  press "$ESCAPE"
  local typed
  for typed in 'trainer ' 'CPU 2' 0000:42:00.0; do
    type_filter "$typed"
    expect "the filter '$typed'" '["ml/trainer-labnode"]' page 'all(".pod").map(row => row.title)'
  done
  type_filter 'cpu 7'
  expect 'a free CPU is found' '["7"]' page 'data(".found", "cpu")'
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
  local name='</script><!--<script>x="&amp;%"</script><img src=x onerror=alert(1)>@DATA@' file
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

start_demo() {
  local log
  log=$(mktemp "$work/demo.XXXXXX")
  "$BERTH" demo --listen 127.0.0.1:0 "$@" >"$log" 2>&1 &
  demo_pid=$!
  demo_url=$(first_match "$log" 'http://127\.0\.0\.1:[0-9]+/')
  demo_url=${demo_url%%$'\n'*}
}

# The live page, as someone has saved it and put it on another server.
check_copy_on_another_server() {
  local answer script
  for answer in '"", {status: 404}' '"", {status: 403}' '"<html>Welcome"'; do
    script=$(post goog/cdp/execute "$(jq -n --arg source "window.fetch = async () => new Response($answer)" \
      '{cmd: "Page.addScriptToEvaluateOnNewDocument", params: {$source}}')")
    visit "$demo_url"
    expect "a copy whose server answers $answer" true page '/^Saved copy of .*20\d\d/.test(text("#state"))'
    post goog/cdp/execute "{\"cmd\": \"Page.removeScriptToEvaluateOnNewDocument\", \"params\": $script}" >/dev/null
  done
}

check_reaching_a_gpu() {
  visit "$demo_url"
  type_filter 'GPU 2'
  expect "the filter 'GPU 2'" '[["0001:04:00.0"],["ml/inference"]]' page \
    '[data(".found", "device"), all(".pod").map(row => row.title)]'
  page 'all(".found")[0].focus()' >/dev/null
  press "$ENTER"
  expect "a GPU chosen by keyboard, with its index and NUMA node in the pod's details" true page \
    '/GPU 2, \S+ on NUMA node 1/.test(text("#detail"))'
}

check_served_page() {
  local before
  visit "$demo_url"
  expect 'the state of a served page' '"Live"' page 'text("#state")'
  expect "the demo's threads, and its devices under switches" '[64,22]' \
    page '[all(".cpu").length, all(".switch .device").length]'
  click "$(row_of ml/trainer)"
  before=$(highlighted)
  [[ $before == 1,2,3,* ]] || fail "the demo's trainer has $before"

  # No job of the demo's has the name of an earlier one.
  page 'window.earlier = data(".pod", "pods")' >/dev/null
  page 'getSelection().selectAllChildren(window.row = all("#detail b")[0])' >/dev/null
  expect 'a new pod on the map' true page \
    'data(".cpu[data-pods]", "pods").some(pods => !window.earlier.includes(pods))'
  expect 'the choice after an update' "$before" highlighted
  expect 'the selected text after an update' true page 'row.isConnected && getSelection().toString() === row.textContent'
  expect 'the focus after an update' '"ml/trainer"' page document.activeElement.title
  expect_quiet_console
}

# usage: answer_with VERSION STATEMENTS   For states that the demo never reaches. They change `node`.
answer_with() {
  page "{run() {
    const {node} = JSON.parse(text('#data'));
    $2;
    window.realFetch ??= window.fetch;
    Object.assign(window, {asked: [], async fetch(url) {
      window.asked.push(url);
      return new Response(url === 'version' ? argument : JSON.stringify(node));
    }});
  }}.run()" "$1" >/dev/null
}

# Statements for answer_with. They add that many pods, which hold a device and sort first.
pods_on_top() {
  echo "const model = node.pods.find(pod => pod.name === 'inference');
    node.pods.unshift(...Array.from({length: $1}, (_, i) => ({...model, namespace: 'a', name: 'new-$1-' + i})))"
}

check_chosen_row_stays_put() {
  move_mouse_away
  page 'window.was = row.getBoundingClientRect().top' >/dev/null
  answer_with three "$(pods_on_top 3); node.pods = node.pods.filter(pod => pod.name !== 'finetune')"
  expect 'the chosen row stays put when pods above it come and go' '[3,true]' page \
    '[all("#pods [title^=a]").length, row.getBoundingClientRect().top === was]'
  press "$ESCAPE"
  expect 'with no pod chosen, the list is in order again, and a row that moves keeps the focus' \
    '["a/new-3-0",0,"ml/trainer"]' page '[all(".pod")[0].title, all(".gone").length, document.activeElement.title]'
}

check_row_that_moves_down() {
  page 'getSelection().selectAllChildren(window.row = all(argument)[0])' "$(row_of ml/trainer)" >/dev/null
  page 'window.selected = getSelection().toString()' >/dev/null
  answer_with moved "$(pods_on_top 3);"'
    for (const container of node.pods[0].containers = structuredClone(model.containers))
      Object.assign(container, {cpus: "", memory: [], devices: []})'
  expect 'a pod that holds nothing any more moves down' true page \
    'all(".pod").map(pod => pod.title).filter(title => ["a/new-3-0", "ml/trainer"].includes(title))[0] === "ml/trainer"'
  expect 'the selected text of a row that it passes' '[true,true]' page \
    '[selected.includes("trainer"), getSelection().toString() === selected]'
}

check_click_during_update() {
  mouse "$(page '(({x, y}) => ({type: "pointerMove", x: Math.round(x + 40), y: Math.round(y + 10)}))(
    all(argument)[0].getBoundingClientRect())' "$(row_of ml/inference)"), "'{"type": "pointerDown", "button": 0}'
  answer_with five "$(pods_on_top 5)"
  expect 'an update while the button is down' 5 page 'all("#pods [title^=\"a/new-5\"]").length'
  mouse '{"type": "pointerUp", "button": 0}'
  expect 'the click chooses the pod that was pressed' '"#pod=ml/inference"' page location.hash
  press "$ESCAPE"
  move_mouse_away
}

check_other_states() {
  answer_with states 'const gpus = node.topology.devices.filter(device => device.gpu).map(device => device.gpu);
    gpus[0].mig_devices = [{}, {}];
    Object.assign(gpus[3], {health: "unhealthy", health_reason: "off the bus"});
    Object.assign(node.enforcement, {mode: "enforce", policy: "closest", pools: {shared: "63"}});
    node.findings = ["first", "second"].map(kind => ({kind, severity: "info", namespace: "ml", pod: "inference", message: kind}));
    for (let i = 0; i < 40; i++) node.findings.unshift({kind: "filler", severity: "info", message: "filler"})'
  expect 'MIG, an unhealthy GPU and enforcement' '[true,true,true,true]' page \
    '["2 MIG devices", "Unhealthy: off the bus", "enforce mode, policy closest"].map(part => text("body > :not(script)").includes(part))
      .concat(all("[data-cpu=\"63\"]")[0].title.includes("pool shared"))'
  local kind
  for kind in first second; do
    click "[data-key^=$kind] button"
    expect "the $kind finding shows its pod" '["#pod=ml/inference",true]' page \
      '[location.hash, all("#map .chosen")[0].getBoundingClientRect().top > 0]'
  done
  press "$ESCAPE"
}

check_agent_without_kubelet() {
  answer_with constant 'Object.assign(node, {ready: false, pods: [], kubelet: {...node.kubelet, known: false}})'
  expect 'requests while nothing changes' '["version","node.json","version","version"]' \
    page 'window.asked.slice(window.asked.indexOf("version")).slice(0, 4)'
  expect 'the notices' '"This view is stale.,The pods are unknown."' page 'text("#notices b")'
  expect 'the uses of threads' '["reserved","unknown"]' page '[...new Set(data(".cpu", "use"))]'
  expect_quiet_console
}

check_hung_agent() {
  kill -STOP "$demo_pid"
  page 'void (window.fetch = window.realFetch)' >/dev/null
  expect 'the state while the agent hangs' '"Unreachable"' page 'text("#state")'
  kill -CONT "$demo_pid"
  expect 'the state when it answers again' '"Live"' page 'text("#state")'
}

check_lost_agent() {
  stop "$demo_pid"
  demo_pid=''
  expect 'the state without an agent' '"Unreachable"' page 'text("#state")'
  expect 'the last view' 64 page 'all(".cpu").length'
  page 'scrollTo(0, document.body.scrollHeight)' >/dev/null
  expect 'a scrolled page shows it too' '[true,true]' page '[scrollY > 0, all("#state")[0].getBoundingClientRect().top >= 0]'
}

check_full_node() {
  # The last page has been failing to reach its agent.
  post url '{"url": "about:blank"}' >/dev/null
  post se/log '{"type": "browser"}' >/dev/null
  start_demo --full
  visit "$demo_url"
  expect 'its threads' 256 page 'all(".cpu").length'
  expect 'each pinned pod has a letter of its own' true page \
    'new Set(all(".cpu[data-pods] b").map(b => b.textContent)).size === new Set(data(".cpu[data-pods]", "pods")).size'
  page '{run() { all("#pods")[0].scrollTop = 2000; window.row = all(".pod")[60]; window.was = row.getBoundingClientRect().top; }}.run()' >/dev/null
  answer_with fewer 'node.pods.splice(0, 5)'
  expect 'the list stays put when pods above it go' '[true,true]' page \
    '[window.asked.includes("node.json") && all(".pod").length < 250, Math.abs(row.getBoundingClientRect().top - was) < 2]'
}

start_browser
check_saved_page
check_choosing
check_reaching_hardware
check_colour_schemes
check_markup_stays_text
start_demo
check_copy_on_another_server
check_reaching_a_gpu
check_served_page
check_chosen_row_stays_put
check_row_that_moves_down
check_click_during_update
check_other_states
check_agent_without_kubelet
check_hung_agent
check_lost_agent
check_full_node
echo "node_map_test: passed in $SECONDS s"
