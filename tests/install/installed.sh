#!/usr/bin/env bash
# Installs the library into a temporary folder, and uses it as the README tells a newcomer to.
# meson.build passes the settings in the environment.
set -uo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage${PREFIX:?}
libraries=$stage${LIBDIR:?}
quickstart=${SOURCE_ROOT:?}/docs/examples/quickstart.c
# shellcheck source=tests/support/cases.sh
source "$SOURCE_ROOT/tests/support/cases.sh"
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

run_cases meson_install_succeeds the_quickstart_runs_on_the_{shared,static}_library \
    the_quickstart_prints_the_cause_of_a_failure the_readme_shows_the_quickstart
