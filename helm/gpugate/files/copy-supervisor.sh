#!/bin/sh
# Copies gpugate-workload, and the libraries beside it, into the folder $1 for other images to run.
set -eu

program=$(command -v gpugate-workload)
mkdir -p "$1/bin" "$1/lib"
cp "$program" "$1/bin"
cp -RP "$(dirname "$program")/../lib/gpugate" "$1/lib"
