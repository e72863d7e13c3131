#!/usr/bin/env bash
# Installs this build with meson alone, as a distribution would, and uses it through pkg-config.
# meson.build passes the settings in the environment.
set -u

# shellcheck source=tests/install/quickstart.sh
source "$(dirname "$0")/quickstart.sh"

libraries=$work${LIBDIR:?}
export PKG_CONFIG_PATH=$libraries/pkgconfig:${HIREDIS_PC_DIR:?}:${PKG_CONFIG_PATH:-}
export LD_LIBRARY_PATH=$libraries:${HIREDIS_LIBDIR:?}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

meson_install_succeeds() {
    meson install -C "${BUILD_ROOT:?}" --no-rebuild --quiet --destdir "$work"
    sed -i "s|^prefix=.*|prefix=$work${PREFIX:?}|" "$libraries/pkgconfig/l1cache.pc"
}

the_quickstart_runs_on_the_shared_library() { use_shared; }
the_quickstart_runs_on_the_static_library() { use_static; }

the_quickstart_prints_the_cause_of_a_failure() {
    local status=0
    ./shared "unix://$work/nothing" 2>errors || status=$?
    test "$status" = 1
    grep -q "$work/nothing" errors
}

the_readme_shows_the_quickstart() {
    diff quickstart.c "$root/docs/examples/quickstart.c"
}

run_cases meson_install_succeeds the_quickstart_runs_on_the_{shared,static}_library \
    the_quickstart_prints_the_cause_of_a_failure the_readme_shows_the_quickstart
