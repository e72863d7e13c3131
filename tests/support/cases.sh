# shellcheck shell=bash
# Runs shell functions as cases, and reports as cmocka does so that ./dev counts them too.

# run_cases FUNCTION...: a case ends at its first failing command.
run_cases() {
    local case status failures=0
    for case in "$@"; do
        echo "[ RUN      ] $case"
        # As the condition of an `if`, the subshell would ignore set -e.
        (
            set -eE -o pipefail
            trap '((BASH_SUBSHELL > 1)) || echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
            "$case"
        )
        status=$?
        if ((status == 0)); then
            echo "[       OK ] $case"
        else
            echo "[  FAILED  ] $case"
            failures=$((failures + 1))
        fi
    done
    ((failures == 0))
}
