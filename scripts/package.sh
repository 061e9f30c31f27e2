#!/usr/bin/env bash
# Writes the .deb, the tarball, the image archive, the debug symbols and SHA256SUMS. The same binary,
# libraries and commit give the same bytes.
# usage: [BERTH=BINARY] [COMPRESSION=1..9] scripts/package.sh [OUT_DIR]
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/common.sh
source scripts/common.sh

if [ $# -gt 1 ] || [[ ${1:-} == -* ]]; then die "usage: ./dev package [OUT_DIR]"; fi
command -v dpkg >/dev/null || die "packages are made on Debian or Ubuntu; elsewhere, use meson install"
OUT=${1:-dist}
COMPRESSION=${COMPRESSION:-6}
[[ $COMPRESSION == [1-9] ]] || die "COMPRESSION is a level from 1 to 9, not '$COMPRESSION'"

need binutils dpkg-dev jq patchelf xz-utils
if [ -z "${BERTH:-}" ]; then
  build berth
  BERTH=build/berth
fi
if [ ! -f "$BERTH" ] || [ ! -x "$BERTH" ]; then die "$BERTH is not a program"; fi
BERTH=$(readlink -f "$BERTH")
read -r _ VERSION COMMIT < <("$BERTH" --version) || true
[[ ${VERSION:-} =~ ^[0-9][0-9A-Za-z.]*$ ]] || die "$BERTH does not tell its version"

umask 022
export LC_ALL=C
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y meson.build)}
export SOURCE_DATE_EPOCH
ARCH=$(dpkg --print-architecture)
TRIPLET=$(dpkg-architecture -qDEB_HOST_MULTIARCH 2>/dev/null)
LOADER=$(patchelf --print-interpreter "$BERTH")
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# Later releases of Debian and Ubuntu keep these sonames, so the .deb may depend on them.
STABLE='^(ld-.*|lib(c|m|stdc\+\+|gcc_s|hwloc|numa|xxhash|udev|sqlite3|ssl|crypto|z))\.so'
# What is loaded at run time. The host's NVML and name-service modules link to the C library's
# satellites, and the host's own copies of those work only with the host's C library.
LOADED=(libdl.so.2 libpthread.so.0 libresolv.so.2 librt.so.1 libutil.so.1)

archive() {
  tar --create --format=gnu --sort=name --owner=0 --group=0 --numeric-owner \
    --mtime="@$SOURCE_DATE_EPOCH" "$@"
}
compress() { gzip -n "-$COMPRESSION"; }
digest() { sha256sum <"$1" | cut -d' ' -f1; }

# usage: put FILE [MODE]   Writes standard input to FILE.
put() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
  chmod "${2:-644}" "$1"
}

# Copies all that the binary can load into $WORK/lib, under their sonames.
gather_libraries() {
  local loaded=("${LOADED[@]/#//usr/lib/$TRIPLET/}") found
  found=$(ldd "$BERTH" "${loaded[@]}")
  ! grep 'not found' <<<"$found" >&2 || die "$BERTH needs libraries that are not installed"
  mkdir "$WORK/lib"
  { printf '%s\n' "${loaded[@]}" && awk '$2 == "=>" { print $3 }' <<<"$found"; } |
    awk -F/ '!seen[$NF]++' | xargs install -m 644 -t "$WORK/lib"
}

# usage: private_libraries ELF   Prints the sonames that the .deb must bring for it.
private_libraries() {
  local name
  for name in $(patchelf --print-needed "$1"); do
    [[ ! $name =~ $STABLE ]] || continue
    echo "$name"
    private_libraries "$WORK/lib/$name"
  done
}

# usage: owners PATTERN...   Prints the packages that hold such files.
owners() { dpkg-query -S "$@" | grep -v '^diversion' | cut -d: -f1 | sort -u; }

# Prints the packages whose archives or headers can put code into the binary.
compiled_in() {
  printf '%s\n' "${BUILD_PACKAGES[@]}" | grep -e '-dev$' |
    grep -vxE 'doctest-dev|lib(rapidcheck|boost|hwloc|numa|sqlite3|ssl)-dev'
  owners /usr/include/boost/version.hpp
}

# Prints "SOURCE VERSION PACKAGE" for each source package behind the named packages.
sources() { dpkg-query -W -f '${source:Package} ${source:Version} ${Package}\n' "$@" | sort -u -k1,1; }

# usage: add_licences DOC_DIR PACKAGE...
add_licences() {
  local folder=$1/licenses source version package
  shift
  mkdir -p "$folder"
  sources "$@" >"$WORK/sources"
  while read -r source version package; do
    compress <"/usr/share/doc/$package/copyright" >"$folder/$source.gz"
    echo "$source $version" >>"$folder/SOURCES"
  done <"$WORK/sources"
}

# The same for a bundle, whose host may lack the texts that Debian's copyright files point to.
add_bundle_licences() {
  put "$1/copyright" <packaging/debian/copyright
  put "$1/LICENSE" <LICENSE
  add_licences "$1" "${COMPILED_IN[@]}" "${BUNDLED[@]}"
  cp -r /usr/share/common-licenses "$1/licenses/"
}

# usage: add_shared_files PREFIX ZSH_FOLDER   As packaging/meson.build lays them out.
add_shared_files() {
  local share=$1/share file
  "$BERTH" generate man | gzip -9n | put "$share/man/man1/berth.1.gz"
  ln -s berth.1.gz "$share/man/man1/kubectl-berth.1.gz"
  "$BERTH" generate bash | put "$share/bash-completion/completions/berth"
  "$BERTH" generate zsh | put "$share/zsh/$2/_berth"
  "$BERTH" generate fish | put "$share/fish/vendor_completions.d/berth.fish"
  "$BERTH" generate config | put "$share/berth/config.yaml"
  install -m 644 packaging/monitoring/{alerts.yaml,dashboard.json} packaging/systemd/steer-interrupts.conf "$share/berth/"
  find README.md SECURITY.md docs -type f | while read -r file; do put "$share/doc/berth/$file" <"$file"; done
}

make_deb() {
  local root=$WORK/debian/berth name private packages=("${COMPILED_IN[@]}") depends built_using
  local doc=$root/usr/share/doc/berth
  put "$root/usr/bin/berth" 755 <"$WORK/berth"
  ln -s berth "$root/usr/bin/kubectl-berth"
  private=$(private_libraries "$BERTH" | sort -u)
  # shellcheck disable=SC2016
  for name in $private; do
    put "$root/usr/lib/berth/$name" <"$WORK/lib/$name"
    patchelf --set-rpath '$ORIGIN' "$root/usr/lib/berth/$name"
    packages+=("$(owners "*/$TRIPLET/$name")")
  done
  # shellcheck disable=SC2016
  [ -z "$private" ] || patchelf --set-rpath '$ORIGIN/../lib/berth' "$root/usr/bin/berth"

  add_shared_files "$root/usr" vendor-completions
  put "$root/etc/berth/config.yaml" <"$root/usr/share/berth/config.yaml"
  sed 's|@BINDIR@|/usr/bin|' packaging/systemd/berth.service.in | put "$root/usr/lib/systemd/system/berth.service"
  put "$root/usr/share/lintian/overrides/berth" <packaging/debian/lintian-overrides
  put "$doc/copyright" <packaging/debian/copyright
  add_licences "$doc" "${packages[@]}"
  printf 'berth (%s) unstable; urgency=medium\n\n  * Berth %s.\n\n -- %s  %s\n' "$VERSION" "$VERSION${COMMIT:+ $COMMIT}" \
    "$(sed -n 's/^Maintainer: //p' packaging/debian/control.in)" "$(date -uRd "@$SOURCE_DATE_EPOCH")" |
    gzip -9n >"$doc/changelog.gz"

  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) | put "$root/DEBIAN/md5sums"
  echo /etc/berth/config.yaml >"$root/DEBIAN/conffiles"
  install -m 755 packaging/debian/{postinst,prerm,postrm} "$root/DEBIAN/"
  # dpkg-shlibdeps insists on a source package around it.
  printf 'Source: berth\n\nPackage: berth\nArchitecture: any\n' >"$WORK/debian/control"
  depends=$(cd "$WORK" && find debian/berth/usr/{bin,lib} -type f \( -name berth -o -name '*.so*' \) -print0 |
    xargs -0 dpkg-shlibdeps -O --warnings=0)
  depends=${depends#shlibs:Depends=}
  built_using=$(awk '{ printf "%s%s (= %s)", (NR > 1 ? ", " : ""), $1, $2 }' "$doc/licenses/SOURCES")
  sed -e "s|@VERSION@|$VERSION|; s|@ARCH@|$ARCH|; s/@DEPENDS@/$depends/; s|@BUILT_USING@|$built_using|" \
    -e "s|@SIZE@|$(find "$root" -type f -printf '%s\n' | awk '{ n += int(($1 + 1023) / 1024) } END { print n }')|" \
    packaging/debian/control.in >"$root/DEBIAN/control"
  find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
  dpkg-deb --root-owner-group -Zxz "-z$COMPRESSION" --build "$root" "$WORK/out/berth_${VERSION}_$ARCH.deb" >/dev/null
}

make_tarball() {
  local name=berth-$VERSION-linux-$ARCH
  local root=$WORK/$name
  put "$root/bin/berth" 755 <packaging/tarball/launcher.sh
  ln -s berth "$root/bin/kubectl-berth"
  put "$root/libexec/berth" 755 <"$WORK/berth"
  cp -r "$WORK/lib" "$root/lib"
  # A process is named after the file that was executed, so the loader is named after us.
  put "$root/lib/loader/berth" 755 <"$LOADER"
  install -m 755 packaging/tarball/{install,uninstall}.sh "$root/"
  add_shared_files "$root" site-functions
  put "$root/share/berth/berth.service.in" <packaging/systemd/berth.service.in
  add_bundle_licences "$root/share/doc/berth"
  archive -C "$WORK" "$name" | compress >"$WORK/out/$name.tar.gz"
}

# usage: add_blob LAYOUT TYPE   Stores standard input, and prints its descriptor.
add_blob() {
  local file hash
  file=$(mktemp -p "$WORK")
  cat >"$file"
  hash=$(digest "$file")
  put "$1/blobs/sha256/$hash" <"$file"
  jq -cn --arg type "application/vnd.oci.image.$2" --arg hash "$hash" --argjson size "$(stat -c %s "$file")" \
    '{mediaType: $type, digest: ("sha256:" + $hash), size: $size}'
}

make_image() {
  local root=$WORK/rootfs layout=$WORK/layout package platform layer config manifest
  put "$root/usr/bin/berth" 755 <"$WORK/berth"
  put "$root$LOADER" 755 <"$LOADER"
  install -D -m 644 -t "$root/usr/lib/$TRIPLET" "$WORK"/lib/*
  install -D -m 644 -t "$root/etc" packaging/image/etc/* /etc/os-release
  install -d -m 1777 "$root/tmp"
  mkdir -p "$root"/{dev,etc/berth,proc,run,sys,var/lib/berth}
  add_bundle_licences "$root/usr/share/doc/berth"
  # Where vulnerability scanners look in an image without dpkg.
  for package in "${BUNDLED[@]}"; do
    dpkg-query -s "$package:$ARCH" | put "$root/var/lib/dpkg/status.d/$package"
  done
  archive -C "$root" -f "$WORK/layer.tar" .

  platform=$(jq -cn --arg arch "${ARCH/ppc64el/ppc64le}" '{architecture: $arch, os: "linux"}')
  layer=$(compress <"$WORK/layer.tar" | add_blob "$layout" layer.v1.tar+gzip)
  config=$(jq -c --argjson platform "$platform" --arg version "$VERSION" --arg commit "${COMMIT//[()]/}" \
    --arg diff "sha256:$(digest "$WORK/layer.tar")" --argjson time "$SOURCE_DATE_EPOCH" '
      $platform + {created: ($time | todate), config: ., rootfs: {type: "layers", diff_ids: [$diff]}}
      | .config.Labels += {"org.opencontainers.image.version": $version, "org.opencontainers.image.revision": $commit}
    ' packaging/image/config.json | add_blob "$layout" config.v1+json)
  manifest=$(jq -cn --argjson config "$config" --argjson layer "$layer" '
      {schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", config: $config, layers: [$layer]}
    ' | add_blob "$layout" manifest.v1+json)
  jq -c --argjson platform "$platform" --arg name "berth:$VERSION" '
      {schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json",
       manifests: [. + {platform: $platform, annotations: {"org.opencontainers.image.ref.name": $name}}]}
    ' <<<"$manifest" >"$layout/index.json"
  jq -cn --argjson config "$config" --argjson layer "$layer" --arg name "berth:$VERSION" '
      def file: "blobs/" + (.digest | sub(":"; "/"));
      [{Config: ($config | file), RepoTags: [$name], Layers: [$layer | file]}]
    ' >"$layout/manifest.json"
  # The kubelet finds an image only under its full name. containerd completes a short one from
  # manifest.json, but reads that only if the archive has no regular member named oci-layout. A hard
  # link is not such a member, and is an ordinary file to the tools that unpack the archive.
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/layout.json"
  ln "$layout/layout.json" "$layout/oci-layout"
  archive -C "$layout" -f "$WORK/out/berth-$VERSION-$ARCH.oci.tar" layout.json oci-layout index.json manifest.json blobs
}

mkdir -p "$WORK/out" "$OUT"
# Nodes get the program stripped. gdb and perf find its symbols by the build id, or by this link.
objcopy --only-keep-debug --compress-debug-sections "$BERTH" "$WORK/out/berth-$VERSION-$ARCH.debug"
chmod 644 "$WORK/out/berth-$VERSION-$ARCH.debug"
objcopy --strip-all --remove-section=.comment --add-gnu-debuglink="$WORK/out/berth-$VERSION-$ARCH.debug" \
  "$BERTH" "$WORK/berth"
gather_libraries
compiled_in >"$WORK/compiled-in"
mapfile -t COMPILED_IN <"$WORK/compiled-in"
libraries=("$WORK"/lib/*)
owners "${libraries[@]/#$WORK\/lib/*/$TRIPLET}" >"$WORK/bundled"
mapfile -t BUNDLED <"$WORK/bundled"

make_deb
make_tarball
make_image
(cd "$WORK/out" && sha256sum berth* >SHA256SUMS)
for file in "$WORK"/out/*; do
  mv -f "$file" "$OUT/"
  echo "${OUT%/}/${file##*/}"
done
