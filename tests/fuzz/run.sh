#!/usr/bin/env bash
# run.sh FUZZER [SECONDS [TARGET...]]: fuzzes each target in turn, and says how much work it got.
# What it learns stays beside FUZZER, with its logs and any input that broke a target.
set -euo pipefail

fuzzer=$1 seconds=${2:-600}
seeds=$(dirname "$0")/corpus
targets=("${@:3}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls "$seeds")
launcher=(nice -n 19)
# See run_tests in ./dev.
setarch -R true 2>/dev/null && launcher+=(setarch -R)

TIMEFORMAT='CPU %1U s + %1S s'
status=0
for target in "${targets[@]}"; do
    work=$(dirname "$fuzzer")/work/$target
    mkdir -p "$work/corpus"
    printf '%-9s ' "$target"
    # At this priority a busy machine can stall one input for long, hence the generous timeout.
    if cpu=$({ time FUZZ_TARGET=$target "${launcher[@]}" "$fuzzer" -max_total_time="$seconds" \
        -timeout=120 -print_final_stats=1 -artifact_prefix="$work/" "$work/corpus" \
        "$seeds/$target" &>"$work/log"; } 2>&1); then
        echo "clean: $(grep -oP 'executed_units: \K.*' "$work/log") runs, $cpu"
    else
        echo "FAILED: see $work/log"
        status=1
    fi
done
exit "$status"
