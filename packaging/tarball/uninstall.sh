#!/bin/sh
# Stops Berth, undoes what it did to the node, and removes what install.sh installed. A config that
# was edited stays. With --force, the files go even if something could not be undone.
# usage: [PREFIX=/usr/local] ./uninstall.sh [--force]
set -eu

die() {
  echo "uninstall.sh: $*" >&2
  exit 2
}

here=$(dirname "$(readlink -f -- "$0")")
prefix=${PREFIX:-/usr/local}
[ ! -f "$here/links" ] || prefix=${here%/lib/berth}
home=$prefix/lib/berth

case "$*" in
  "" | --force) ;;
  *) die "usage: [PREFIX=/usr/local] ./uninstall.sh [--force]" ;;
esac
[ "$(id -u)" -eq 0 ] || die "run it as root"
[ -f "$home/links" ] || die "Berth is not installed in $home"

if [ -d /run/systemd/system ]; then systemctl stop berth.service || true; fi
if "$home/bin/berth" uninstall; then
  rm -rf /var/lib/berth
elif [ "$*" != --force ]; then
  echo "uninstall.sh: not everything was undone. Run this again, or with --force to remove Berth anyway." >&2
  exit 1
fi

if command -v systemctl >/dev/null; then systemctl disable berth.service || true; fi
rm -f /etc/systemd/system/berth.service
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl reset-failed berth.service 2>/dev/null || true
fi
if [ "$(cat /etc/berth/config.yaml 2>/dev/null)" = "$(cat "$home/share/berth/config.yaml")" ]; then
  rm /etc/berth/config.yaml
fi
rmdir /etc/berth 2>/dev/null || true
while read -r file; do
  [ ! -L "$prefix/$file" ] || rm "$prefix/$file"
done <"$home/links"
rm -rf "$home"
echo "Removed."
