#!/usr/bin/env bash
# Installs the outside programs that these tests need, and prints the folder that has them.
set -euo pipefail

readonly PACKAGES=(grpcurl=1.9.3 buf=1.66.0)

cache=${SWARM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/swarm}
prefix=$cache/test-tools
if [ "$(cat "$prefix/.complete" 2>/dev/null)" != "${PACKAGES[*]}" ]; then
  command -v micromamba >/dev/null || { echo "make test-all needs micromamba on the PATH" >&2; exit 1; }
  echo "installing ${PACKAGES[*]} from conda-forge into $prefix" >&2
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "${PACKAGES[@]}" >&2
  echo "${PACKAGES[*]}" >"$prefix/.complete"
fi
echo "$prefix/bin"
