#!/bin/sh
# Runs Berth with the loader and libraries beside it, wherever they were unpacked.
set -eu

# /proc/self/exe will be the loader, so Berth starts its NVML child through this script.
BERTH_SELF=$(readlink -f -- "$0")
export BERTH_SELF
root=${BERTH_SELF%/*/*}
# The program sees only its own path, and not the link by which this was called.
[ "${0##*/}" != kubectl-berth ] || [ "$*" = --version ] || set -- fleet "$@"
# The loader expands $ORIGIN, and would split a literal path at a colon.
# shellcheck disable=SC2016
exec "$root/lib/loader/berth" --library-path '$ORIGIN/../lib' "$root/libexec/berth" "$@"
