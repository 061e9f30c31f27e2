#!/usr/bin/env bash
# Builds and runs the suites.
# usage: test.sh [--sanitize[=address|=thread] | --record-golden] [DOCTEST_ARGUMENT...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

TARGETS=(berth berth-example-plugin berth-tests nvml-stand-in many-cpus)

# usage: run_one FOLDER PROGRAM [ARGUMENT...] NUMBER   Leaves the test's output in FOLDER if it fails.
run_one() {
  local folder=$1 number=${*: -1} command=("${@:2:$#-2}")
  "${command[@]}" --no-intro --no-version --first="$number" --last="$number" >"$folder/$number" 2>&1 </dev/null ||
    { cat "$folder/$number" && mv "$folder/$number" "$folder/$number.failed"; }
}
export -f run_one

# usage: run_tests PROGRAM [ARGUMENT...]
# Each test case has a process of its own. They mostly wait, so there are two for each core.
run_tests() {
  local folder total failed skipped
  folder=$(mktemp -d)
  total=$("$@" --list-test-cases --no-colors | sed -n 's/.*passing the current filters: //p')
  [ "$total" -gt 0 ] || die "no test matches"
  seq "$total" | xargs -n 1 -P "$((2 * $(nproc)))" bash -c 'run_one "$@"' run_one "$folder" "$@"
  failed=$(find "$folder" -name '*.failed' | wc -l)
  skipped=$(cat "$folder"/1 "$folder"/1.failed 2>/dev/null | grep '^skipped: ' || true)
  rm -rf "$folder"
  [ -z "$skipped" ] || sort -u <<<"$skipped"
  echo "$((total - failed)) passed, $failed failed${skipped:+, $(wc -l <<<"$skipped") skipped}"
  [ "$failed" -eq 0 ]
}

# The agents that the tests start write their reports to files, since nobody reads their logs.
sanitized() {
  local reports status=0 only=(--test-suite-exclude='fleet*,the released version*,*decisions on real machines*')
  [ "$1" = address ] || only+=(--source-file="$CONCURRENT_SUITES")
  build_sanitized "$1" "${TARGETS[@]}"
  reports=$(mktemp -d)
  chmod 1777 "$reports"
  # Debian's gRPC is not instrumented, so TSan cannot see what it does or how it locks.
  ASAN_OPTIONS=log_path=$reports/report UBSAN_OPTIONS=log_path=$reports/report:print_stacktrace=1 \
    TSAN_OPTIONS=log_path=$reports/report:ignore_noninstrumented_modules=1:report_thread_leaks=0:suppressions=$PWD/tests/tsan.supp \
    run_tests "build/$1/tests/berth-tests" "${only[@]}" "${@:2}" || status=$?
  if cat "$reports"/* 2>/dev/null; then
    echo "test: the $1 sanitizer has made the reports above" >&2
    status=1
  fi
  rm -rf "$reports"
  return "$status"
}

# The files whose tests have the agent's threads work against each other.
CONCURRENT_SUITES='*/enforce_*,*/serving_test.cc,*/node_api_test.cc,*/kubelet_faults_test.cc'
CONCURRENT_SUITES+=',*/device_plugin_test.cc,*/e2e/publish_test.cc,*/api_faults_test.cc,*/config_test.cc'
CONCURRENT_SUITES+=',*/watchers_test.cc,*/plugin_test.cc,*/threads_test.cc,*/api_source_test.cc,*/history_test.cc'
CONCURRENT_SUITES+=',*/noise_test.cc,*/load_test.cc'

need "${BUILD_PACKAGES[@]}" bzip2 xz-utils curl jq openssl iproute2
use_prometheus
# Elsewhere, the suites that lack their tools are skipped.
use_kubernetes || [ -z "${CI:-}" ] || die "CI needs micromamba, for a control plane and Helm"
[ -z "${CI:-}" ] || need chromium chromium-driver lintian busybox-static

case "${1:-}" in
  --sanitize)
    sanitized address "${@:2}"
    sanitized thread "${@:2}"
    ;;
  --sanitize=address | --sanitize=thread) sanitized "${1#*=}" "${@:2}" ;;
  --record-golden)
    use_released build
    build "${TARGETS[@]}"
    tests/released/interface.sh record "$RELEASED_BERTH"
    RECORD_GOLDEN=1 run_tests build/tests/berth-tests --test-suite='the released version*'
    ;;
  *)
    use_released ${CI:+build}
    build "${TARGETS[@]}"
    run_tests build/tests/berth-tests "$@"
    ;;
esac
