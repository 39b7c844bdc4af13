#!/bin/sh
# Usage: install.sh PREFIX
# Builds the checkout that holds this script and installs PREFIX/bin/culprit.
set -eu
prefix=$1
source=$(cd "$(dirname "$0")/../.." && pwd)

can_build() {
	command -v cc && command -v cmake && command -v make &&
		pkg-config --exists libgit2 libcurl jansson sqlite3 libpcre2-8 expat
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if ! can_build >/dev/null 2>&1; then
	if ! command -v apt-get >/dev/null; then
		echo "culprit: cannot install the build's libraries without apt-get;" \
			"put culprit's bundle into the image instead" >&2
		exit 2
	fi
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
		gcc libc6-dev make cmake pkg-config libgit2-dev libcurl4-openssl-dev \
		libjansson-dev libsqlite3-dev libpcre2-dev libexpat1-dev
fi

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cmake -S "$source" -B "$build" -DCMAKE_BUILD_TYPE=Release --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)" >/dev/null
cmake --install "$build" --prefix "$prefix" >/dev/null
