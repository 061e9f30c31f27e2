#!/usr/bin/env bash
# Builds and runs the suites.
# usage: test.sh [--sanitize[=address|=thread]] [DOCTEST_ARGUMENT...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

TARGETS=(berth berth-example-plugin berth-tests nvml-stand-in many-cpus)

# The agents that the tests start write their reports to files, since nobody reads their logs.
sanitized() {
  local reports status=0 only=(--test-suite-exclude='fleet*')
  [ "$1" = address ] || only+=(--source-file='*/e2e/*,*/watchers_test.cc,*/plugin_test.cc')
  build_sanitized "$1" "${TARGETS[@]}"
  reports=$(mktemp -d)
  chmod 1777 "$reports"
  # Debian's gRPC is not instrumented, so TSan cannot see what it does or how it locks.
  ASAN_OPTIONS=log_path=$reports/report UBSAN_OPTIONS=log_path=$reports/report:print_stacktrace=1 \
    TSAN_OPTIONS=log_path=$reports/report:ignore_noninstrumented_modules=1:report_thread_leaks=0:suppressions=$PWD/tests/tsan.supp \
    "build/$1/tests/berth-tests" "${only[@]}" "${@:2}" || status=$?
  if cat "$reports"/* 2>/dev/null; then
    echo "test: the $1 sanitizer has made the reports above" >&2
    status=1
  fi
  rm -rf "$reports"
  return "$status"
}

need "${BUILD_PACKAGES[@]}" bzip2 xz-utils curl jq openssl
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
  *)
    build "${TARGETS[@]}"
    exec build/tests/berth-tests "$@"
    ;;
esac
