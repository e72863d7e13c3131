#!/usr/bin/env bash
# Each public header alone, and each initialiser, compiles with no warning as C and as C++.
set -u

root=$(dirname "$0")/../..
# shellcheck source=tests/support/cases.sh
source "$root/tests/support/cases.sh"

# compile COMPILER LANGUAGE STANDARD FILE...
compile() {
    "$1" -x "$2" -std="$3" -Wall -Wextra -pedantic -Werror -fsyntax-only -I "$root/include" "${@:4}"
}

# check COMPILER LANGUAGE OLDEST_STANDARD LATER_STANDARD...
check() {
    local header standard
    for header in "$root"/include/{,l1cache/}*.h; do
        compile "$1" "$2" "$3" - <<<"#include <${header#"$root"/include/}>"
    done
    for standard in "${@:3}"; do
        compile "$1" "$2" "$standard" "$root/tests/abi/initialisers.c"
    done
}

gcc_takes_them_as_c() { check gcc c c99 c11 c17 c2x; }
clang_takes_them_as_c() { check clang c c99 c11 c17 c2x; }
gcc_takes_them_as_cxx() { check g++ c++ c++11 c++14 c++17 c++20 c++2b; }
clang_takes_them_as_cxx() { check clang++ c++ c++11 c++14 c++17 c++20 c++2b; }

no_initialiser_is_left_out() {
    diff <(grep -rhoP '(?<=^#define )L1_\w+_INIT' "$root/include" | sort) \
        <(grep -oP 'L1_\w+_INIT' "$root/tests/abi/initialisers.c" | sort -u)
}

run_cases {gcc,clang}_takes_them_as_{c,cxx} no_initialiser_is_left_out
