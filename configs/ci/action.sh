#!/bin/bash
# The steps of action.yml, which passes its inputs as ACTION_* variables.
# Usage: action.sh install|run|merge
set -euo pipefail

fail() {
	echo "culprit: $2" >&2
	exit "$1"
}

# Fills `words` as a shell would, from what must be one simple command.
split_words() {
	local input=$1 text=${2//$'\\\n'/}
	text=${text%$'\n'}
	words=()
	if [[ $text == *$'\n'* ]] || ! bash -n -c "words=($text)" 2>/dev/null; then
		fail 2 "the input '$input' must be one simple command; put anything longer in a script"
	fi
	# A leading NAME=value stays one word, whatever it expands to.
	local part=$'\\$\\([^)]*\\)|"([^"\\]|\\\\.)*"|\'[^\']*\'|\\\\.|[^[:space:]"\'\\]' value
	local assignment="^[[:space:]]*([[:alpha:]_][[:alnum:]_]*)=(($part)*)"
	set +u
	while [[ $text =~ $assignment ]]; do
		eval "value=${BASH_REMATCH[2]}"
		words+=("${BASH_REMATCH[1]}=$value")
		text=${text:${#BASH_REMATCH[0]}}
	done
	eval "words+=($text)"
	set -u
}

# Fails when this version of the action has no bundle. A branch is ahead of its last release.
download_bundle() {
	local prefix=$1 folder=$RUNNER_TEMP/culprit-download version name url
	[[ -n ${ACTION_REPOSITORY:-} && ${ACTION_REF:-} =~ ^(v[0-9.]+|[0-9a-f]{40})$ ]] || return 1
	# shellcheck source=/dev/null
	version=$(source "$(dirname "$0")/../../scripts/common.sh" && project_version)
	name=culprit-$version-linux-$(uname -m).tar.gz
	url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version
	mkdir -p "$folder"
	for file in COMMIT SHA256SUMS "$name"; do
		curl --fail --silent --show-error --location --retry 3 --output "$folder/$file" "$url/$file" || return 1
		[[ $ACTION_REF == v* || $ACTION_REF == "$(<"$folder/COMMIT")" ]] || return 1
	done
	grep -qxF "$(cd "$folder" && sha256sum "$name")" "$folder/SHA256SUMS" ||
		fail 3 "$url/$name does not match its checksum"
	mkdir -p "$prefix"
	tar -xf "$folder/$name" -C "$prefix" --strip-components=1 || fail 3 "cannot unpack $name"
}

install_culprit() {
	local program=${ACTION_PROGRAM:-culprit} prefix=$RUNNER_TEMP/culprit
	if ! command -v "$program" >/dev/null; then
		[[ -z $ACTION_PROGRAM ]] || fail 2 "there is no program at $ACTION_PROGRAM"
		program=$prefix/bin/culprit
		[[ -x $program ]] || download_bundle "$prefix" || sh "$(dirname "$0")/install.sh" "$prefix"
	fi
	dirname "$(realpath -s "$(command -v "$program")")" >>"$GITHUB_PATH"
}

# The jobs of a matrix share one name, so their values tell their comments apart.
name_matrix_job() {
	[[ $ACTION_MATRIX != null ]] || return 0
	CULPRIT_MATRIX=$(tr -d '{}"' <<<"$ACTION_MATRIX" | tr -s '[:space:]' ' ' | sed 's/^ //; s/ $//')
	export CULPRIT_MATRIX
}

choose_options() {
	name_matrix_job
	split_words options "$ACTION_OPTIONS"
	options=(--out "$ACTION_OUT" "${words[@]}")
	[[ $ACTION_POST != true ]] || options+=(--post)
}

is_trunk_run() {
	[[ $GITHUB_EVENT_NAME =~ ^(push|schedule|workflow_dispatch)$ &&
		$GITHUB_REF == "refs/heads/$ACTION_TRUNK" ]]
}

run_tests() {
	local history=(--history "$RUNNER_TEMP/culprit-history.db") status=0
	choose_options
	split_words run "$ACTION_RUN"
	[[ ${#words[@]} == 0 ]] || words=(-- "${words[@]}")
	if [[ $ACTION_HISTORY == true ]]; then
		# Without the history failures are uncompared, which still blocks.
		culprit history pull "${history[@]}" || true
		options+=("${history[@]}")
	fi
	if [[ $ACTION_HISTORY != true ]] || ! is_trunk_run; then
		exec culprit run "${options[@]}" "${words[@]}"
	fi
	culprit run --record "${options[@]}" "${words[@]}" || status=$?
	culprit history push "${history[@]}" || ((status)) || status=3
	exit "$status"
}

merge_results() {
	local folders status=0
	choose_options
	mapfile -d '' folders < <(find "$RUNNER_TEMP/culprit-results" -maxdepth 2 \
		-name journal.jsonl -printf '%h\0' | sort -z)
	((${#folders[@]})) || fail 3 "no artifact that 'merge' matches holds results"
	[[ -z $ACTION_JOB_STATUS ]] || options+=(--job-status "$ACTION_JOB_STATUS")
	culprit report "${options[@]}" "${folders[@]}" || status=$?
	# That workflow belongs to trunk, and a pull request's failures are not its own.
	[[ $GITHUB_EVENT_NAME == workflow_run && $status == [13] ]] || exit "$status"
}

case $1 in
install) install_culprit ;;
run) run_tests ;;
merge) merge_results ;;
esac
