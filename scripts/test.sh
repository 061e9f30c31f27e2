#!/usr/bin/env bash
# Builds and runs the suites. Arguments go to doctest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

# Where promtool is not a package of its own, it comes with a Prometheus server that would start
# on the developer's machine. So only that one file is taken from the package.
if ! command -v promtool >/dev/null && command -v apt-get >/dev/null; then
  tools=$CACHE/tools
  if [ ! -x "$tools/usr/bin/promtool" ]; then
    need "${BUILD_PACKAGES[@]}"
    apt-cache show prometheus >/dev/null 2>&1 || as_root apt-get update -qq >&2 || true
    package=$(apt-cache search --names-only '^promtool$' | cut -d' ' -f1)
    package=${package:-prometheus}
    mkdir -p "$tools"
    (cd "$tools" && apt-get download -qq "$package" &&
      dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x ./usr/bin/promtool && rm "$package"_*.deb) >&2
  fi
  PATH=$PATH:$tools/usr/bin
fi
need bzip2 xz-utils
build berth berth-example-plugin berth-tests nvml-stand-in
exec build/tests/berth-tests "$@"
