#!/bin/sh
# Installs or upgrades Berth in PREFIX/lib/berth, and starts it if systemd is running.
# usage: [PREFIX=/usr/local] ./install.sh
set -eu

die() {
  echo "install.sh: $*" >&2
  exit 2
}

here=$(dirname "$(readlink -f -- "$0")")
prefix=${PREFIX:-/usr/local}
home=$prefix/lib/berth
unit=/etc/systemd/system/berth.service

[ $# -eq 0 ] || die "usage: [PREFIX=/usr/local] ./install.sh"
[ "$(id -u)" -eq 0 ] || die "run it as root"
case "$prefix" in
  [!/]* | *[!A-Za-z0-9/._+-]*) die "PREFIX must be an absolute path of letters, digits and ._+-" ;;
esac
[ ! -e /usr/lib/systemd/system/berth.service ] || die "Berth is installed from a package; upgrade that"
umask 022

# The new copy is complete, and has run, before it takes the old one's place.
rm -rf "$home.new" "$home.old"
trap 'rm -rf "$home.new"' EXIT
mkdir -p "$home.new"
for part in bin lib libexec share uninstall.sh; do cp -R "$here/$part" "$home.new/"; done
chmod -R go-w,a+rX "$home.new"
"$home.new/bin/berth" --version || die "Berth does not run from $prefix; nothing was changed"
[ ! -d "$home" ] || mv "$home" "$home.old"
mv "$home.new" "$home"
rm -rf "$home.old"

for file in bin/berth bin/kubectl-berth share/man/man1/berth.1.gz share/bash-completion/completions/berth \
  share/zsh/site-functions/_berth share/fish/vendor_completions.d/berth.fish; do
  mkdir -p "$(dirname "$prefix/$file")"
  ln -sf "$home/$file" "$prefix/$file"
  echo "$file" >>"$home/links"
done

mkdir -p /etc/berth "$(dirname "$unit")"
if [ ! -e /etc/berth/config.yaml ] && [ ! -L /etc/berth/config.yaml ]; then
  cp "$home/share/berth/config.yaml" /etc/berth/config.yaml
fi

upgrade=false
[ ! -e "$unit" ] || upgrade=true
# A masked unit is a link to /dev/null, and stays one.
[ -L "$unit" ] || sed "s|@BINDIR@|$prefix/bin|" "$home/share/berth/berth.service.in" >"$unit"

if ! $upgrade && command -v systemctl >/dev/null; then systemctl enable berth.service; fi
if [ ! -d /run/systemd/system ]; then
  echo "systemd is not running; have your init system run: $prefix/bin/berth run"
else
  systemctl daemon-reload
  if systemctl --quiet is-enabled berth.service; then
    systemctl restart berth.service
  elif [ ! -L "$unit" ]; then
    systemctl try-restart berth.service
  fi
fi
echo "Installed. To remove it: $home/uninstall.sh"
