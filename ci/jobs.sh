# shellcheck shell=bash
# What ci/gate, ci/nightly and ci/field share. Their exit status is a verdict.
# shellcheck source=ci/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# A tool that fails with 1 must not read as a leak.
set -o errtrace
trap 'exit 2' ERR

refuse() {
    printf '%s\n' "$@" >&2
    exit 2
}

# is_one_of WORD CHOICE...
is_one_of() {
    local word=$1 choice
    shift
    for choice in "$@"; do
        [[ $word != "$choice" ]] || return 0
    done
    return 1
}

# build_targets FOLDER TARGET...; the whole build would fail once a regression's patch no longer
# applies, and so hide the verdict on the very change that it models.
build_targets() {
    local folder=$1
    shift
    if ! ninja -C "$folder" "$@" >"$folder/build.log" 2>&1; then
        tail -n 60 "$folder/build.log" >&2
        exit 2
    fi
}

# choose_devices [DEVICE] sets `devices` to that one, or to all that can be measured.
choose_devices() {
    devices=("${1:-cpu}")
    if [[ -z ${1:-} ]] && can_measure_opencl; then
        devices+=(opencl)
    fi
}

# run_gate FOLDER DEVICE RESULTS [OPTION_OF_LEAKLOOP_RUN...]; the verdict is in RESULTS.
run_gate() {
    local folder=$1 device=$2 results=$3 gate=("$1/suites/leaks/gate")
    shift 3
    # Another build's gate links its own library. Preloading a sanitized one would break the linker
    # that PoCL starts.
    [[ $folder == build ]] || gate=(env -u LD_PRELOAD "${gate[@]}")
    OPENBLAS_NUM_THREADS=1 POCL_CACHE_DIR=$PWD/$folder/kernel-cache \
        build/harness/leakloop run --results "$results" "$@" -- \
        "${gate[@]}" --device "$device" || true
}

# note_failure RESULTS ID STATUS MESSAGE, in the form of a command's outcome, for the reports.
note_failure() {
    mkdir -p "$1"
    python3 -c '
import json, sys
run, status, message = sys.argv[1:]
print(json.dumps({"format": 1, "run": run, "command": [run], "exit_status": int(status),
                  "verdict": "error", "message": message}))' "${@:2}" >"$1/command.$2.outcome"
}

# report_on STEM SUBCOMMAND... writes STEM.html, .md and .xml, and sets `verdict`.
# shellcheck disable=SC2034
report_on() {
    local stem=$1 flags=()
    shift
    [[ ${GITHUB_ACTIONS:-} != true ]] || flags=(--github)
    verdict=0
    build/harness/leakloop "$@" --html "$stem.html" --markdown "$stem.md" --junit "$stem.xml" \
        "${flags[@]}" || verdict=$?
    ((verdict <= 3)) || verdict=2
}
