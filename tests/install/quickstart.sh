# shellcheck shell=bash
# Builds and runs the README's program in $work, a folder that is removed at exit. $WITH_REDIS
# names the program that gives it a server.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/support/cases.sh
source "$root/tests/support/cases.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

# code_block LANGUAGE PAGE: the first one.
code_block() {
    awk -v fence="\`\`\`$1" '/^```/ && inside { exit } inside; $0 == fence { inside = 1 }' \
        "$root/$2"
}

code_block c README.md >quickstart.c

# compile PROGRAM ARGUMENTS: they are quoted for the shell, as pkg-config prints them.
compile() {
    eval "${CC:-cc} -std=c11 -Wall -Wextra -Wpedantic -Werror quickstart.c $2 -o $1"
}

greets() {
    "${WITH_REDIS:?}" "$1" | diff - <(echo hello)
}

count_links_to_library() {
    readelf --dynamic "$1" | awk '/libl1cache\.so\.[0-9]/ { n++ } END { print n + 0 }'
}

# Both take further sources.
# shellcheck disable=SC2120
use_shared() {
    compile shared "$* $(pkg-config --cflags --libs l1cache)"
    test "$(count_links_to_library shared)" = 1
    greets ./shared
}

# The dependencies stay shared, since not every system has them as archives.
# shellcheck disable=SC2120
use_static() {
    compile static "$* $(pkg-config --static --cflags --libs l1cache |
        sed 's/-ll1cache /-l:libl1cache.a /')"
    test "$(count_links_to_library static)" = 0
    greets ./static
}
