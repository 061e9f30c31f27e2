# shellcheck shell=bash
# Package installation and building, shared by the ./dev commands. Sourced from the project root.

CACHE=${BERTH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/berth}

BUILD_PACKAGES=(
  g++ meson ninja-build pkg-config ccache protobuf-compiler libprotobuf-dev libgrpc++-dev
  libabsl-dev libre2-dev libc-ares-dev libssl-dev zlib1g-dev libhwloc-dev libnuma-dev
  prometheus-cpp-dev libspdlog-dev libfmt-dev libcli11-dev libyaml-cpp-dev nlohmann-json3-dev
  libboost-dev libxxhash-dev libsqlite3-dev libarchive-dev doctest-dev librapidcheck-dev
)

die() {
  echo "dev: $*" >&2
  exit 2
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "root or sudo is needed to run: $*"
  fi
}

missing_packages() {
  local package
  for package in "$@"; do
    if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
      echo "$package"
    fi
  done
}

# Installs the Debian packages that are missing. Elsewhere it can only name them.
need() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "dev: this is not Debian or Ubuntu; make sure that you have the equivalents of: $*" >&2
    return
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  [ "${#missing[@]}" -gt 0 ] || return 0
  echo "dev: installing ${missing[*]}" >&2
  # One broken third-party source fails the update but rarely the install.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# usage: build_in FOLDER SETUP_OPTIONS TARGET...
# Warnings are errors in CI only, so that a newer compiler cannot stop a user's build.
build_in() {
  local options
  read -ra options <<<"$2"
  need "${BUILD_PACKAGES[@]}"
  export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  if [ ! -f "$1/build.ninja" ]; then
    meson setup "$1" "-Dwerror=$([ -n "${CI:-}" ] && echo true || echo false)" "${options[@]}" >&2
  fi
  meson compile -C "$1" -j "$(nproc)" "${@:3}" >&2
}

build() { build_in build "" "$@"; }

# usage: build_sanitized address|thread TARGET...   Into build/address or build/thread.
# The first also has UBSan, and libFuzzer's counters, so that one build serves the tests and fuzzing.
build_sanitized() {
  local sanitizers=$1 flags="-w -fno-sanitize-recover=all"
  if [ "$1" = address ]; then
    sanitizers+=,undefined
    flags+=" -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp"
  fi
  need clang-19 libclang-rt-19-dev llvm-19
  CXX="ccache clang++-19" CXXFLAGS=$flags build_in "build/$1" \
    "-Db_sanitize=$sanitizers -Db_lundef=false -Doptimization=0" "${@:2}"
}
