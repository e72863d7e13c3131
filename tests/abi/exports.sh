#!/usr/bin/env bash
# exports.sh SHARED STATIC: the two libraries offer the headers' functions, and no other name.
set -u

root=$(dirname "$0")/../..
shared=${1:?} static=${2:?}
# shellcheck source=tests/support/cases.sh
source "$root/tests/support/cases.sh"

declared() {
    sed -n 's/^L1_API .*[ *]\(l1_[a-z0-9_]*\)(.*/\1/p' "$root"/include/{,l1cache/}*.h | sort
}

# Each function as NAME@@VERSION. Type A is the name of a version.
exported() {
    nm --dynamic --defined-only "$shared" | awk '$2 != "A" { print $3 }' | sort
}

the_soname_is_the_released_one() {
    test "$(objdump -p "$shared" | awk '$1 == "SONAME" { print $2 }')" = libl1cache.so.0
}

the_shared_library_exports_what_the_headers_declare() {
    exported | sed 's/@.*//' | sort | diff <(declared) -
}

# The linker ignores a name in the list that nothing defines, so this notices a function's removal.
each_export_has_its_listed_version() {
    awk '/^L1CACHE_/ { version = $1 } $1 ~ /^l1_/ { sub(";", "", $1); print $1 "@@" version }' \
        "$root/libl1cache/exports.map" | sort | diff - <(exported)
}

the_static_library_defines_what_the_headers_declare() {
    nm --extern-only --defined-only "$static" | awk 'NF == 3 { print $3 }' | sort |
        diff <(declared) -
}

run_cases the_soname_is_the_released_one the_shared_library_exports_what_the_headers_declare \
    each_export_has_its_listed_version the_static_library_defines_what_the_headers_declare
