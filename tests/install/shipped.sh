#!/usr/bin/env bash
# Runs ./dev package and ./dev install in a copy of the checkout, deletes it, and uses what they
# made as docs/installing.md says. ./dev test shipping runs this.
set -u

# shellcheck source=tests/install/quickstart.sh
source "$(dirname "$0")/quickstart.sh"
# shellcheck source=tools/setup.sh
source "$root/tools/setup.sh"

checkout="$work/the checkout"
prefix="$work/my prefix"
unpacked=$work/unpacked
# Only the subproject may use the way to hiredis that ./dev has set.
path_to_hiredis=${PKG_CONFIG_PATH:-}
unset PKG_CONFIG_PATH LD_LIBRARY_PATH DESTDIR

# refuses WORDS COMMAND...
refuses() {
    local status=0
    "${@:2}" 2>errors || status=$?
    test "$status" = 1
    grep -q "$1" errors
}

commit_all_in() {
    git -C "$1" init --quiet --initial-branch main
    git -C "$1" add --all
    git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
        commit --quiet --message test
}

dev() {
    PKG_CONFIG_PATH=$path_to_hiredis "$checkout/dev" "$@"
}

# ---- Making ----

dev_makes_packages() {
    mkdir -p "$checkout" "$root/.deps"
    git -C "$root" ls-files -z --cached --others --exclude-standard -- ':!.deps' |
        tar -C "$root" --null --files-from - --ignore-failed-read -c | tar -C "$checkout" -x
    commit_all_in "$checkout"
    ln -s "$root/.deps" "$checkout/.deps"
    quietly dev package
    mv "$checkout/build/packages" packages
}

dev_installs_into_a_relative_prefix_with_a_space_and_a_slash() {
    quietly dev install "./my prefix/"
    test -f "$prefix/include/l1cache.h"
}

dev_refuses_what_would_not_work() {
    refuses "name one folder" dev install
    refuses "misread" dev install a:b
    refuses "not a folder" dev install quickstart.c
    echo >>"$checkout/README.md"
    refuses "commit your changes" dev package
}

nothing_refers_to_the_deleted_checkout() {
    rm -rf "$checkout"
    local package
    for package in libl1cache0 libl1cache-dev l1bench; do
        dpkg-deb --extract packages/"$package"_*.deb "$unpacked"
    done
    diff /dev/null <(grep -rlF -e "$checkout" -e "$root/" -e /.deps "$prefix" "$unpacked" 2>&1)
    diff /dev/null <(find "$prefix" "$unpacked" -lname '*/*' -o -name 'libhiredis*')
}

# ---- Using ----

# use_cmake PREFIX
use_cmake() {
    rm -rf cmake && mkdir cmake && cp quickstart.c cmake
    {
        code_block cmake docs/installing.md
        echo 'add_executable(static quickstart.c)'
        echo 'target_link_libraries(static l1cache::static)'
    } >cmake/CMakeLists.txt
    quietly cmake -S cmake -B cmake/build -G Ninja -DCMAKE_PREFIX_PATH="$1"
    quietly cmake --build cmake/build
    test "$(count_links_to_library cmake/build/static)" = 0
    greets cmake/build/quickstart
    greets cmake/build/static
}

# use_l1bench PREFIX: it starts a server of its own.
use_l1bench() {
    "$1/bin/l1bench" --duration 0.1 --keys 100 --json | grep '"redis"' >/dev/null
    diff /dev/null <(ldd "$1/bin/l1bench" | grep -e rocksdb -e 'not found')
}

the_prefix_works_through_pkg_config() {
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    use_shared
    use_static
}

the_prefix_works_through_cmake() { use_cmake "$prefix"; }
the_prefix_has_a_working_l1bench() { use_l1bench "$prefix"; }

the_debs_work_through_pkg_config() {
    LD_LIBRARY_PATH=$(echo "$unpacked"/usr/lib/*-linux-*)
    export LD_LIBRARY_PATH PKG_CONFIG_PATH=$LD_LIBRARY_PATH/pkgconfig
    sed -i "s|^prefix=/usr$|prefix=$unpacked/usr|" "$PKG_CONFIG_PATH/l1cache.pc"
    use_shared
    use_static
}

the_debs_work_through_cmake() { use_cmake "$unpacked/usr"; }
the_debs_have_a_working_l1bench() { use_l1bench "$unpacked/usr"; }

# depends PACKAGE PATTERN...
depends() {
    local pattern
    for pattern in "${@:2}"; do
        [[ $(dpkg-deb --field packages/"$1"_*.deb Depends) == *$pattern* ]]
    done
}

the_debs_name_what_they_need() {
    depends libl1cache0 libc6 libssl
    depends libl1cache-dev 'libl1cache0 (= ' libssl-dev
    depends l1bench 'libl1cache0 (= ' libcjson libck liblzma libsqlite
    is_bundled || depends libl1cache0 libhiredis
    # No file is in two packages.
    diff /dev/null <(printf '%s\n' packages/*.deb | xargs -n 1 dpkg-deb --contents |
        awk '!/^d/ { print $6 }' | sort | uniq -d)
}

is_bundled() {
    compgen -G "$prefix/lib/libl1cache-hiredis*" >/dev/null
}

a_program_may_have_another_hiredis() {
    printf 'void %s(void); void %s(void) { __builtin_trap(); }\n' \
        {redisReaderCreateWithFunctions,redisReaderFeed,sdsempty,hiredisAllocFns}{,} >other.c
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    use_shared other.c
    use_static other.c
}

hiredis_comes_with_its_notice() {
    grep -q 'Salvatore Sanfilippo' "$prefix/share/doc/libl1cache/NOTICES"
    cmp "$prefix/share/doc/libl1cache/NOTICES" "$unpacked/usr/share/doc/libl1cache0/copyright"
}

the_man_page_has_every_word_of_help() {
    local page=$prefix/share/man/man1/l1bench.1 l1bench=$prefix/bin/l1bench
    zcmp "$page" "$unpacked/usr/share/man/man1/l1bench.1.gz"
    groff -man -ww -Tascii -P-cbou "$page" >shown 2>errors
    diff /dev/null errors
    "$l1bench" --help | awk '/^Scenarios/ { inside = 1 } inside && /^  / { print $1 }' |
        xargs -I {} "$l1bench" {} --help | grep -v -e ^Options: -e ^Scenarios, |
        sed 's/^Usage://; s/^Exit status://' >help
    grep -q -e --load-time help
    diff /dev/null <(comm -23 <(grep -oE '\S+' help | sort -u) <(grep -oE '\S+' shown | sort -u))
}

# The repository is made from the tarball, which shows that it lacks nothing.
the_tarball_works_as_a_meson_subproject() {
    mkdir -p upstream meson/subprojects
    tar -C upstream --strip-components 1 -xf packages/libl1cache-*.tar.gz
    commit_all_in upstream
    cp quickstart.c meson
    code_block meson docs/installing.md >meson/meson.build
    code_block ini docs/installing.md |
        sed "s|^url = .*|url = file://$work/upstream|" >meson/subprojects/l1cache.wrap
    PKG_CONFIG_PATH=$path_to_hiredis quietly meson setup meson/build meson \
        --force-fallback-for l1cache -Ddebug=false
    quietly ninja -C meson/build
    greets meson/build/quickstart
    diff /dev/null <(find meson/build -name '*.o' | grep -e /tests/ -e /bench/ -e /docs/)
}

run_cases dev_makes_packages dev_installs_into_a_relative_prefix_with_a_space_and_a_slash
# shellcheck disable=SC2181 # in a condition, the cases would go on after a failing command
(($? == 0)) || exit
cases=(dev_refuses_what_would_not_work nothing_refers_to_the_deleted_checkout
    the_prefix_works_through_{pkg_config,cmake} the_prefix_has_a_working_l1bench
    the_debs_work_through_{pkg_config,cmake} the_debs_have_a_working_l1bench
    the_debs_name_what_they_need the_man_page_has_every_word_of_help
    the_tarball_works_as_a_meson_subproject)
if is_bundled; then
    cases+=(a_program_may_have_another_hiredis hiredis_comes_with_its_notice)
fi
run_cases "${cases[@]}"
