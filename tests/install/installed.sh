#!/usr/bin/env bash
# Installs the library into a temporary folder, and uses it as the README tells a newcomer to.
# meson.build passes the settings in the environment.
set -uo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage${PREFIX:?}
libraries=$stage${LIBDIR:?}
quickstart=${SOURCE_ROOT:?}/docs/examples/quickstart.c
read -ra compiler <<<"${COMPILER:?}"
export PKG_CONFIG_PATH=$libraries/pkgconfig:${HIREDIS_PC_DIR:?}:${PKG_CONFIG_PATH:-}
export LD_LIBRARY_PATH=$libraries:${HIREDIS_LIBDIR:?}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

meson_install_succeeds() {
    meson install -C "${BUILD_ROOT:?}" --no-rebuild --quiet --destdir "$stage"
    sed -i "s|^prefix=.*|prefix=$prefix|" "$libraries/pkgconfig/l1cache.pc"
}

# build_and_run_quickstart NAME FLAGS
build_and_run_quickstart() {
    local flags
    read -ra flags <<<"$2"
    "${compiler[@]}" -std=c11 -Wall -Wextra -Wpedantic -Werror "$quickstart" "${flags[@]}" \
        -o "$stage/$1"
    "${WITH_REDIS:?}" "$stage/$1" | diff - <(echo hello)
}

count_links_to_library() {
    readelf --dynamic "$stage/$1" | awk '/libl1cache\.so\.[0-9]/ { n++ } END { print n + 0 }'
}

the_quickstart_runs_on_the_shared_library() {
    build_and_run_quickstart shared "$(pkg-config --cflags --libs l1cache)"
    test "$(count_links_to_library shared)" = 1
}

# The dependencies stay shared, since not every system has them as archives.
the_quickstart_runs_on_the_static_library() {
    local flags
    flags=$(pkg-config --static --cflags --libs l1cache)
    build_and_run_quickstart static "${flags/-ll1cache/-l:libl1cache.a}"
    test "$(count_links_to_library static)" = 0
}

the_quickstart_prints_the_cause_of_a_failure() {
    local status=0
    "$stage/shared" "unix://$stage/nothing" 2>"$stage/errors" || status=$?
    test "$status" = 1
    grep -q "$stage/nothing" "$stage/errors"
}

the_readme_shows_the_quickstart() {
    awk '/^```/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$SOURCE_ROOT/README.md" |
        diff - "$quickstart"
}

only_the_headers_functions_are_exported() {
    sed -n 's/^L1_API .*[ *]\(l1_[a-z0-9_]*\)(.*/\1/p' "$prefix"/include/{,l1cache/}*.h |
        sort >"$stage/declared"
    grep -qx l1_get "$stage/declared"
    grep -qx l1_source_get "$stage/declared"
    # Type A is the name of a symbol version.
    nm --dynamic --defined-only "$libraries/libl1cache.so" |
        awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort | diff "$stage/declared" -
}

# An archive cannot hide names, so any without the prefix could clash with the program's own.
the_static_library_defines_only_prefixed_names() {
    nm --extern-only --defined-only "$libraries/libl1cache.a" |
        awk 'NF == 3 && $3 !~ /^l1/ { print; clashes++ } END { exit clashes > 0 }'
}

# Reports as cmocka does, so that ./dev counts these cases along with the others.
failures=0
for case in meson_install_succeeds the_quickstart_runs_on_the_shared_library \
    the_quickstart_runs_on_the_static_library the_quickstart_prints_the_cause_of_a_failure \
    the_readme_shows_the_quickstart only_the_headers_functions_are_exported \
    the_static_library_defines_only_prefixed_names; do
    echo "[ RUN      ] $case"
    # As the condition of an `if`, the subshell would ignore set -e.
    (
        set -e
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
