#!/bin/sh
# Usage: install.sh PREFIX
# Builds the checkout that holds this script and installs PREFIX/bin/culprit.
set -eu
prefix=$1
source=$(cd "$(dirname "$0")/../.." && pwd)

bash "$source/scripts/setup" build
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cmake -S "$source" -B "$build" -DCMAKE_BUILD_TYPE=Release --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)" >/dev/null
cmake --install "$build" --prefix "$prefix" >/dev/null
