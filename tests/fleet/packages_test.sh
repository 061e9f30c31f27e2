#!/usr/bin/env bash
# Packages $BERTH, and runs what comes out. Nothing is installed outside a temporary root.
set -euo pipefail

BERTH=${BERTH:-build/berth}
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

fail() {
  echo "packages_test: $*" >&2
  exit 1
}

skip() {
  [ -z "${CI:-}" ] || [ "$1" = namespaces ] || fail "CI needs $1"
  echo "packages_test: skipped without $1: $2" >&2
}

# usage: inside ROOT COMMAND...   The mounts are in a namespace that ends with the command.
inside() {
  mkdir -p "$1"/{dev,proc,sys,tmp}
  # shellcheck disable=SC2016
  unshare --map-root-user --mount sh -ec '
    for folder in dev proc sys; do mount --rbind "/$folder" "$1/$folder"; done
    exec env -i PATH=/usr/local/bin:/usr/bin:/bin "$(command -v chroot || echo /usr/sbin/chroot)" "$@"' sh "$@"
}

# usage: new_host ROOT   A root with a static shell and its tools, and no C library.
new_host() {
  local applet
  install -D "$(command -v busybox)" "$1/bin/busybox"
  for applet in $(busybox --list); do [ -e "$1/bin/$applet" ] || ln -s busybox "$1/bin/$applet"; done
}

# usage: stub FILE [STATUS]   A program that notes its calls in /calls.
stub() {
  mkdir -p "$(dirname "$1")"
  rm -f "$1"
  printf '#!/bin/sh\necho "%s $*" >>/calls\nexit %s\n' "$(basename "$1")" "${2:-0}" >"$1"
  chmod +x "$1"
}

# usage: runs WHAT COMMAND...
runs() {
  local what=$1 output
  shift
  [ "$("$@" --version)" = "$("$BERTH" --version)" ] || fail "$what does not give the version"
  output=$("$@" demo --once) || fail "$what does not run the demo"
  [[ $output == *trainer* ]] || fail "$what shows no pods in the demo: $output"
}

check_deb() {
  local root=$WORK/deb file name
  dpkg-deb --raw-extract "$DEB" "$root"
  if command -v lintian >/dev/null; then
    lintian --allow-root --fail-on error "$DEB" || fail "lintian finds errors"
  else
    skip lintian "the checks of Debian's policy"
  fi
  runs "the .deb" "$root/usr/bin/berth"
  for file in man/man1/berth.1.gz bash-completion/completions/berth zsh/vendor-completions/_berth \
    fish/vendor_completions.d/berth.fish berth/{alerts.yaml,dashboard.json} doc/berth/licenses/grpc.gz; do
    [ -s "$root/usr/share/$file" ] || fail "the .deb lacks $file"
  done
  grep -qx /etc/berth/config.yaml "$root/DEBIAN/conffiles" || fail "the config is no conffile"
  "$BERTH" config check "$root/etc/berth/config.yaml" >/dev/null || fail "the .deb's config has mistakes"
  grep -qx 'ExecStart=/usr/bin/berth run' "$root/usr/lib/systemd/system/berth.service" ||
    fail "the .deb's unit does not run its program"

  for name in $(dpkg-deb --field "$DEB" Depends | sed 's/([^)]*)//g; s/,//g'); do
    [[ $name =~ ^(libc6|libstdc\+\+6|libgcc-s1|libhwloc15|libnuma1|libxxhash0|libudev1|libsqlite3-0|libssl3(t64)?|zlib1g)$ ]] ||
      fail "the .deb depends on $name, which the next Debian may lack"
  done
  for file in "$root"/usr/lib/berth/*; do
    [ ! -e "$file" ] || [[ $(ldd "$root/usr/bin/berth") == *"${file##*/} => $root/"* ]] ||
      fail "the .deb does not use its own ${file##*/}"
  done
}

check_maintainer_scripts() {
  local root=$WORK/dpkg
  new_host "$root"
  cp "$WORK"/deb/DEBIAN/{postinst,prerm,postrm} "$root/"
  mkdir -p "$root"/{run/systemd/system,var/lib/berth}
  stub "$root/usr/bin/systemctl"
  stub "$root/usr/bin/deb-systemd-helper"
  stub "$root/usr/bin/deb-systemd-invoke" 1
  stub "$root/usr/bin/berth" 1
  actions() { grep -E '^(berth|deb-systemd-invoke) ' "$root/calls" | xargs && rm "$root/calls"; }

  inside "$root" sh -c '/prerm upgrade 9 && /postrm upgrade 9 && /postinst configure 1' 2>/dev/null ||
    fail "an agent that does not start fails an upgrade"
  [ "$(actions)" = "deb-systemd-invoke restart berth.service" ] || fail "an upgrade does more or less than restart"
  touch "$root/var/lib/berth/ledger"
  inside "$root" sh -c '/prerm remove && /postrm remove && /postrm purge' 2>/dev/null ||
    fail "a failure to undo wedges dpkg"
  [ "$(actions)" = "deb-systemd-invoke stop berth.service berth uninstall" ] || fail "removal does not stop, then undo"
  rm "$root/var/lib/berth/ledger" || fail "a purge deletes the ledger of pins that are still in place"
  inside "$root" /postrm purge
  [ ! -e "$root/var/lib/berth" ] || fail "a purge leaves the state folder"
}

check_tarball() {
  local root=$WORK/host folder='/un packed:here' name output
  mkdir -p "$root$folder"
  tar -xzf "$TARBALL" --strip-components 1 -C "$root$folder"
  runs "the tarball" "$root$folder/bin/berth"
  for name in lib/lib{ssl.so.3,crypto.so.3,pthread.so.0,dl.so.2} share/doc/berth/licenses/{glibc,openssl}.gz; do
    [ -s "$root$folder/$name" ] || fail "the tarball lacks $name"
  done
  # Only a child that has started can give this answer.
  output=$("$root$folder/bin/berth" status -o json --host-root "$root" \
    --topology tests/data/nodes/drifted/topology.xml --nvml --nvml-library "$WORK/none.so" 2>&1) || true
  [[ $output == *"cannot load NVML: $WORK/none.so"* ]] || fail "the tarball does not start its NVML child: $output"
  $HOSTS || return 0

  new_host "$root"
  runs "the tarball, with no C library," inside "$root" "$folder/bin/berth"
  inside "$root" "$folder/install.sh" >/dev/null || fail "install.sh fails"
  grep -qx 'ExecStart=/usr/local/bin/berth run' "$root/etc/systemd/system/berth.service" ||
    fail "the tarball's unit does not run its program"
  echo 'log_level: debug' >"$root/etc/berth/config.yaml"
  inside "$root" "$folder/install.sh" >/dev/null || fail "install.sh fails to upgrade"
  rm -r "$root$folder"
  runs "the installed tarball" inside "$root" berth

  stub "$root/usr/local/lib/berth/bin/berth" 1
  ! inside "$root" /usr/local/lib/berth/uninstall.sh 2>/dev/null || fail "uninstall.sh hides a failure to undo"
  [ -d "$root/usr/local/lib/berth" ] || fail "uninstall.sh leaves no way to try again"
  stub "$root/usr/local/lib/berth/bin/berth"
  inside "$root" /usr/local/lib/berth/uninstall.sh >/dev/null || fail "uninstall.sh fails"
  output=$(cd "$root" && find etc usr ! -type d)
  [ "$output" = etc/berth/config.yaml ] || fail "uninstall.sh should leave the edited config alone, and leaves: $output"
  grep -qx 'log_level: debug' "$root/etc/berth/config.yaml" || fail "an upgrade overwrites the config"
}

# usage: blob JSON_FILE FILTER   Prints the file that a descriptor names, having checked it.
blob() {
  local digest size file
  read -r digest size < <(jq -r "$2 | \"\(.digest) \(.size)\"" "$1")
  file=$WORK/layout/blobs/${digest/://}
  [ "sha256:$(sha256sum <"$file" | cut -d' ' -f1) $(stat -c %s "$file")" = "$digest $size" ] ||
    fail "the image's $2 has the wrong digest or size"
  echo "$file"
}

check_image() {
  local layout=$WORK/layout root=$WORK/rootfs manifest config layer programs
  mkdir "$layout" "$root"
  tar -xf "$IMAGE" -C "$layout"
  jq -e '.imageLayoutVersion == "1.0.0"' "$layout/oci-layout" >/dev/null || fail "the image is no OCI layout"
  manifest=$(blob "$layout/index.json" '.manifests[0]')
  config=$(blob "$manifest" .config)
  layer=$(blob "$manifest" '.layers[0]')
  [ "$(jq -r '.rootfs.diff_ids[]' "$config")" = "sha256:$(zcat "$layer" | sha256sum | cut -d' ' -f1)" ] ||
    fail "the image's diff id is wrong"
  [ "$(jq -r '.[] | .RepoTags[], .Config, .Layers[]' "$layout/manifest.json" | xargs)" = \
    "berth:$VERSION ${config#"$layout"/} ${layer#"$layout"/}" ] || fail "manifest.json differs from the index"
  [[ $(tar -tvf "$IMAGE" oci-layout) == h* ]] || fail "containerd would not read the name from manifest.json"
  jq -e '.config | .Entrypoint == ["/usr/bin/berth"] and .Cmd == ["run"] and .Env == ["PATH=/usr/bin"]' \
    "$config" >/dev/null || fail "the image does not run the agent"

  tar -xpzf "$layer" --no-same-owner -C "$root"
  [ "$(stat -c %a "$root/tmp")" = 1777 ] || fail "the image has no /tmp for all"
  programs=$(find "$root" \( -path "$root/*bin/*" -o -type f -perm /111 ! -name 'ld*.so*' \) -printf '%P\n')
  [ "$programs" = usr/bin/berth ] || fail "the image's programs are: $programs"
  ! $HOSTS || runs "the image" inside "$root" berth
}

HOSTS=false
if ! unshare --map-root-user --mount mount --rbind /proc "$WORK" 2>/dev/null; then
  skip namespaces "running in roots of their own"
elif ! command -v busybox >/dev/null || ldd "$(command -v busybox)" >/dev/null 2>&1; then
  skip busybox-static "running in roots of their own"
else
  HOSTS=true
fi

read -r _ VERSION _ < <("$BERTH" --version)
ARCH=$(dpkg --print-architecture)
DEB=$WORK/dist/berth_${VERSION}_$ARCH.deb
TARBALL=$WORK/dist/berth-$VERSION-linux-$ARCH.tar.gz
IMAGE=$WORK/dist/berth-$VERSION-$ARCH.oci.tar

export BERTH COMPRESSION=1 SOURCE_DATE_EPOCH=1700000000
scripts/package.sh "$WORK/dist" >/dev/null
[ "$(cd "$WORK/dist" && sha256sum --check SHA256SUMS | grep -c ': OK$')" -eq 4 ] || fail "SHA256SUMS is wrong"
check_deb
! $HOSTS || check_maintainer_scripts
check_tarball
check_image
(umask 077 && scripts/package.sh "$WORK/again" >/dev/null)
diff "$WORK"/{dist,again}/SHA256SUMS || fail "a second run gives other bytes"
echo "packages_test: the .deb, the tarball and the image work"
