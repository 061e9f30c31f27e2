#!/usr/bin/env bash
# Runs clang-format, shellcheck and clang-tidy on everything that the project holds.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

need clang-format-19 clang-tidy-19 shellcheck jq git
project_files() { git ls-files --cached --others --exclude-standard "$@" | xargs -r ls -d 2>/dev/null || true; }
mapfile -t sources < <(project_files '*.cc' '*.h')
mapfile -t scripts < <(project_files '*.sh' dev .ci/run tests/lab/guest/usr/local/sbin)
[ "${#sources[@]}" -gt 0 ] || die "lint finds its files through git, and needs a checkout"

[ "${1:-}" != --fix ] || clang-format-19 -i "${sources[@]}"
clang-format-19 --dry-run --Werror "${sources[@]}"
shellcheck --external-sources "${scripts[@]}"

# The build generates headers, and records which headers each file includes.
build berth berth-tests berth-bench nvml-stand-in lab-device-plugin
export PASSED=$CACHE/tidy
mkdir -p "$PASSED"
TOOLS=$({
  clang-tidy-19 --version | grep version
  cat .clang-tidy
  dpkg-query -W "${BUILD_PACKAGES[@]}" 2>/dev/null || true
} | sha256sum)
export TOOLS

# A pass is remembered under a hash of the tools, the flags, the file and our headers in it.
tidy() {
  local file=$1 object=$2 flags=$3 key output
  key=$({
    echo "$TOOLS $flags"
    cd build
    ninja -t deps "$object" | awk '/^ / && $1 !~ /^\/usr\// { print $1 }' | sort -u | xargs cat "$file"
  } | sha256sum | cut -d' ' -f1)
  [ ! -e "$PASSED/$key" ] || return 0
  if ! output=$(clang-tidy-19 --quiet -p build --extra-arg=-w "build/$file" 2>&1); then
    echo "$output"
    return 1
  fi
  touch "$PASSED/$key"
}
export -f tidy

jq -j '.[] | select(.file | startswith("../"))
       | .file, "\u0000", .output, "\u0000", (.command | gsub(" -Werror|-I/[^ ]*"; "")), "\u0000"' \
  build/compile_commands.json | xargs -0 -n 3 -P "$(nproc)" bash -c 'tidy "$@"' tidy
echo "lint: ${#sources[@]} C++ files and ${#scripts[@]} scripts are clean"
