#!/usr/bin/env bash
# Runs clang-format, shellcheck and clang-tidy on everything that the project holds.
set -euo pipefail
# shellcheck source=scripts/common.sh
source scripts/common.sh

need clang-format-19 clang-tidy-19 shellcheck jq git
project_files() { git ls-files --cached --others --exclude-standard "$@" | xargs -r ls -d 2>/dev/null || true; }
mapfile -t sources < <(project_files '*.cc' '*.h')
mapfile -t scripts < <(project_files '*.sh' dev .ci/run 'packaging/debian/p*[tm]' tests/lab/guest/usr/local/sbin)
[ "${#sources[@]}" -gt 0 ] || die "lint finds its files through git, and needs a checkout"

[ "${1:-}" != --fix ] || clang-format-19 -i "${sources[@]}"
clang-format-19 --dry-run --Werror "${sources[@]}"
shellcheck --external-sources "${scripts[@]}"

# The build generates headers, and records which headers each file includes.
build_in build ""
export PASSED=$CACHE/tidy
mkdir -p "$PASSED"
TOOLS=$({
  clang-tidy-19 --version | grep version
  cat .clang-tidy
  dpkg-query -W "${BUILD_PACKAGES[@]}" 2>/dev/null || true
} | sha256sum)
export TOOLS

# clang-tidy spends half a minute on the system headers of each file, so it takes the files as the
# build does: those of one target as one. A pass is remembered under a hash of the tools, the flags
# and our text.
tidy() {
  local target=$1 entries flags key output file
  cd build
  entries=$(jq -c --arg target "$target/" '[.[] | select(.output | startswith($target))]' compile_commands.json)
  mapfile -t flags < <(jq -r '.[0].command | split(" ")[] | select(test("^-(I|isystem|idirafter|D|std)"))' <<<"$entries")
  local batch=lint/${target//\//-}.cc
  # A unity file includes the sources by their full paths. Generated ones are not ours to lint.
  jq -r '.[].file' <<<"$entries" | while read -r file; do
    if [[ $file == *-unity[0-9]*.cpp ]]; then sed 's/^#include<\(.*\)>$/\1/' "$file"; else echo "$file"; fi
  done | xargs realpath --relative-to=.. | sed '/^build\//d; s/.*/#include "&"/' >"$batch"
  key=$({
    echo "$TOOLS ${flags[*]}"
    jq -r '.[].output' <<<"$entries" | xargs ninja -t deps |
      awk '/^ / && $1 !~ /^\/usr\/|-unity[0-9]*\.cpp$/ { print $1 }' |
      xargs realpath --relative-to=. | sort -u | xargs sha256sum
  } | sha256sum | cut -d' ' -f1)
  [ ! -e "$PASSED/$key" ] || return 0
  if ! output=$(clang-tidy-19 --quiet --config-file ../.clang-tidy "$batch" -- -w -I.. "${flags[@]}" 2>&1); then
    echo "$output"
    return 1
  fi
  touch "$PASSED/$key"
}
export -f tidy

mkdir -p build/lint
# The tests first, which take longest, so that the cores finish together.
jq -r '[.[].output | sub("/[^/]*$"; "")] | unique | sort_by(startswith("tests/berth-tests") | not)[]' \
  build/compile_commands.json | xargs -n 1 -P "$(nproc)" bash -euo pipefail -c 'tidy "$@"' tidy
echo "lint: ${#sources[@]} C++ files and ${#scripts[@]} scripts are clean"
