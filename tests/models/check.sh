#!/usr/bin/env bash
# Checks spin models exhaustively: those given, or else all. A model must hold as it is and with
# each WITH_ macro that it names. Each WITHOUT_ macro drops a safeguard, and must break it.
set -euo pipefail

(($# > 0)) || set -- "$(dirname "$0")"/*.pml
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# search MODEL MACRO: prints the report. With -b, running out of depth is an error.
search() {
    cp "$1" "$scratch/model.pml"
    (cd "$scratch" && spin "-D$2" -a model.pml && "${CC:-cc}" -O1 -w -DSAFETY -DMEMLIM=1024 -o pan pan.c &&
        ./pan -b -n -m1000000) 2>&1
}

failures=0
for model in "$@"; do
    for macro in AS_IT_IS $(grep -oE '\bWITH(OUT)?_[A-Z_]+' "$model" | sort -u); do
        report=$(search "$model" "$macro") || true
        if violation=$(grep -oP -m 1 'assertion violated +\K.*(?= \(at depth)' <<<"$report"); then
            outcome="breaks $violation"
        elif [[ $report == *"errors: 0"* && $report != *"not completed"* ]]; then
            outcome="holds in $(grep -oP '\S+(?= states, stored)' <<<"$report") states"
        else
            outcome="could not be checked: $report"
        fi
        [[ $macro == WITHOUT_* ]] && expected=breaks || expected=holds
        if [[ $outcome != "$expected"* ]]; then
            outcome="FAILED, since it $outcome"
            failures=$((failures + 1))
        fi
        printf '%-12s %-36s %s\n' "$(basename "$model")" "$macro" "$outcome"
    done
done
((failures == 0))
