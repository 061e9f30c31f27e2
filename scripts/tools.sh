# shellcheck shell=bash
# Puts the outside programs that the tests run on PATH. Sourced after common.sh.

KUBERNETES=1.34.3
RELEASED=0184512

# Installing the package would start a Prometheus server on the developer's machine, so only its
# programs are taken from it.
use_prometheus() {
  local folder=$CACHE/tools/prometheus package
  if [ ! -d "$folder" ] && command -v apt-get >/dev/null; then
    apt-cache show prometheus >/dev/null 2>&1 || as_root apt-get update -qq >&2 || true
    rm -rf "$folder.new"
    mkdir -p "$folder.new"
    for package in $(apt-cache search --names-only '^(prometheus|promtool)$' | cut -d' ' -f1); do
      (cd "$folder.new" && apt-get download -qq "$package" &&
        dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --strip-components 3 ./usr/bin && rm ./*.deb) >&2
    done
    mv "$folder.new" "$folder"
  fi
  PATH=$PATH:$folder
}

# A control plane, kubectl, Helm and grpcurl, from conda-forge. Fails without micromamba.
use_kubernetes() {
  local folder=$CACHE/tools/kubernetes-$KUBERNETES
  if [ ! -x "$folder/bin/kube-apiserver" ] || [ ! -x "$folder/bin/grpcurl" ]; then
    command -v micromamba >/dev/null || return
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" -c conda-forge "kubernetes-server=$KUBERNETES" \
      "kubernetes-client=$KUBERNETES" kubernetes-helm etcd grpcurl >&2 || return
  fi
  PATH=$folder/bin:$PATH
}

# usage: use_released [build]
# Sets RELEASED_BERTH to the program of the released version, if it is in the cache or is to be built.
use_released() {
  local folder=$CACHE/tools/berth-$RELEASED
  if [ ! -x "$folder/berth" ] && [ "${1:-}" = build ]; then
    git cat-file -e "$RELEASED" || die "the released version is built from git's history, which lacks $RELEASED"
    rm -rf "$folder"
    mkdir -p "$folder/source"
    git archive "$RELEASED" | tar -x -C "$folder/source"
    # Without optimisation and as few files, since only its behaviour matters.
    (cd "$folder/source" &&
      CI='' CXXFLAGS=-w build_in build "-Doptimization=0 -Dunity=on -Dunity_size=100" berth)
    mv "$folder/source/build/berth" "$folder/"
    rm -rf "$folder/source"
  fi
  [ ! -x "$folder/berth" ] || export RELEASED_BERTH=$folder/berth
}
