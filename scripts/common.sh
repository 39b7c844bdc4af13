# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
dev_tools=${CULPRIT_DEV_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/culprit-dev}

# What scripts/bundle builds with. The libraries look for their own settings under $bundle_prefix,
# where only root could put any, instead of in the folder of whoever made the bundle.
bundle_tools=$dev_tools/bundle
bundle_prefix=/opt/culprit
bundle_glibc=2.28

# The conda-forge prefixes go last: one holds a git, which must not hide the system's. The tests
# look for Catch2's headers beside the folders on PATH.
use_dev_tools() {
	export PATH=$dev_tools/venv/bin:$PATH:$dev_tools/tools/bin:$dev_tools/catch2-v2/bin
}

# Usage: build_into DIR [CMAKE OPTIONS...]
build_into() {
	local dir=$1 log
	shift
	log=$(mktemp)
	if ! { cmake -S "$root" -B "$dir" -DCMAKE_RULE_MESSAGES=OFF "$@" && cmake --build "$dir" -j "$(nproc)"; } >"$log" 2>&1; then
		grep -v '^\[[0-9]*/[0-9]*\] ' "$log" >&2
		rm -f "$log"
		return 1
	fi
	rm -f "$log"
}

# The build that the tests and the linters use: with sanitizers, and warnings as errors.
build_for_tests() {
	build_into "$root/build-test" -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG='-O1 -g1' \
		-DCULPRIT_TESTS=ON -DCULPRIT_WERROR=ON -DCULPRIT_SANITIZE=ON
}

newest_glibc_needed() {
	objdump -p "$@" | sed -n 's/.* GLIBC_\([0-9][0-9.]*\)$/\1/p' | sort -V | tail -n 1
}

project_version() {
	sed -n 's/^project(culprit VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt"
}
