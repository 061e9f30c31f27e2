#!/usr/bin/env bash
# Builds and runs the suites. Arguments go to doctest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

need "${BUILD_PACKAGES[@]}" bzip2 xz-utils curl jq openssl
use_prometheus
# Elsewhere, the suites that lack their tools are skipped.
use_kubernetes || [ -z "${CI:-}" ] || die "CI needs micromamba, for a control plane and Helm"
[ -z "${CI:-}" ] || need chromium chromium-driver lintian busybox-static
build berth berth-example-plugin berth-tests nvml-stand-in
exec build/tests/berth-tests "$@"
