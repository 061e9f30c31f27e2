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

# clang-tidy spends half a minute on the system headers of each file, so it takes the files of one
# build target as one. A pass is remembered under a hash of the tools, the flags and our text.
tidy() {
  local target=$1 entries flags key output
  cd build
  entries=$(jq -c --arg target "$target/" \
    '[.[] | select((.output | startswith($target)) and (.file | startswith("../")))]' compile_commands.json)
  mapfile -t flags < <(jq -r '.[0].command | split(" ")[] | select(test("^-(I|isystem|idirafter|D|std)"))' <<<"$entries")
  local batch=lint/${target//\//-}.cc
  jq -r '.[] | "#include \"" + .file[3:] + "\""' <<<"$entries" >"$batch"
  key=$({
    echo "$TOOLS ${flags[*]}"
    jq -r '.[].output' <<<"$entries" | xargs ninja -t deps |
      awk '/^ / && $1 !~ /^\/usr\// { print $1 }' | sort -u | xargs sha256sum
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
# The largest first, so that the cores finish together.
jq -r '[.[] | select(.file | startswith("../")) | .output | sub("/[^/]*$"; "")]
       | group_by(.) | sort_by(-length)[][0]' build/compile_commands.json |
  xargs -n 1 -P "$(nproc)" bash -euo pipefail -c 'tidy "$@"' tidy
echo "lint: ${#sources[@]} C++ files and ${#scripts[@]} scripts are clean"
