#!/usr/bin/env bash
# Compiles one file for cuda.bzl, and lists the headers that it did not read, so that editing them
# does not compile it again.
# usage: nvcc.sh SOURCE OBJECT UNUSED_LIST HEADER_LIST FLAG...
set -euo pipefail

source=$1 object=$2 unused=$3 headers=$4
shift 4

# nvcc names its temporary files by its process id, which is the same in every sandbox.
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

# With no CUDA_HOME the host's compiler does it all, for the emulator.
${CUDA_HOME:+"$CUDA_HOME/bin/nvcc" -ccbin} "$(uname -m)-conda-linux-gnu-g++" "$@" \
  -MD -MF "$object.d" -c "$source" -o "$object"
comm -23 <(sort -u "$headers") <(tr -s ' \\' '\n' <"$object.d" | sed 's|^\./||' | sort -u) >"$unused"
rm "$object.d"
