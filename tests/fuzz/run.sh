#!/usr/bin/env bash
# run.sh FUZZER [SECONDS [TARGET...]]: fuzzes each target in turn for that much CPU time, however
# busy the machine is. What it learns stays beside FUZZER, with its logs and any input that broke a
# target.
set -euo pipefail

fuzzer=$1 seconds=${2:-600}
seeds=$(dirname "$0")/corpus
targets=("${@:3}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls "$seeds")
launcher=()
# See run_tests in ./dev.
setarch -R true 2>/dev/null && launcher=(setarch -R)

# libFuzzer counts time on the wall, so it runs again for whatever CPU time it did not get.
fuzz() {
    local target=$1 work=$2 used_ms=0 runs=0 times user system TIMEFORMAT='%3U %3S'
    while ((used_ms < seconds * 1000)); do
        # A busy machine can stall one input for long, hence the generous timeout.
        times=$({ time FUZZ_TARGET=$target "${launcher[@]}" "$fuzzer" -timeout=120 \
            -max_total_time=$((seconds - used_ms / 1000)) -print_final_stats=1 \
            -artifact_prefix="$work/" "$work/corpus" "$seeds/$target" &>"$work/log"; } 2>&1) ||
            return 1
        read -r user system <<<"${times//[.,]/}"
        used_ms=$((used_ms + 10#$user + 10#$system))
        runs=$((runs + $(grep -oP 'executed_units: \K.*' "$work/log")))
    done
    echo "clean: $runs runs in $((used_ms / 1000)) s of CPU"
}

status=0
for target in "${targets[@]}"; do
    work=$(dirname "$fuzzer")/work/$target
    mkdir -p "$work/corpus"
    printf '%-9s ' "$target"
    if ! fuzz "$target" "$work"; then
        echo "FAILED: see $work/log"
        status=1
    fi
done
exit "$status"
