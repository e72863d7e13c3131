# shellcheck shell=bash
# The checks of ./dev lint. Sourced by ./dev, and run from the project's root.

warnings=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla
    -Wwrite-strings -Wpointer-arith -Wlogical-op -Wduplicated-cond -Wduplicated-branches
    -Wredundant-decls)
c_warnings=(-Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition)

# each_file PATTERN... -- XARGS_ARGUMENT...: covers files that are not yet committed, too.
each_file() {
    local patterns=() file
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    shift
    git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
        while IFS= read -r -d '' file; do
            [[ ! -f $file ]] || printf '%s\0' "$file"
        done | xargs -0 "$@"
}

check_formatting() {
    each_file '*.[ch]' '*.cc' '*.cpp' -- clang-format --dry-run --Werror
}

check_scripts() {
    each_file dev .ci/run '*.sh' -- shellcheck --external-sources --check-sourced
}

check_layers() {
    each_file 'include/*.h' 'libl1cache/*.[ch]' -- awk -f tools/layers.awk
}

check_compiler_warnings() {
    quietly ninja -C build/lint -k 0
}

check_static_analysis() {
    local sources=('*.c')
    # The only C++ is the adapter for RocksDB, which cannot be parsed without its headers.
    [[ -z $rocksdb_prefix ]] || sources+=('*.cc' '*.cpp')
    # At its default of 225,000 nodes a function, the analyzer takes minutes inside uthash's macros.
    each_file "${sources[@]}" -- -n 1 -P "$(nproc)" clang-tidy -p build/lint --quiet \
        --extra-arg={-Wno-unknown-warning-option,-Wno-ignored-optimization-argument} \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=50000} \
        --extra-arg=-fno-caret-diagnostics
}

# Runs every check even after one has failed, so that one pass shows all there is to fix.
lint_everything() {
    configure lint --werror -Dtests=enabled -Dbench=enabled -Dtls=enabled \
        -Drocksdb_prefix="$rocksdb_prefix" \
        -Dc_args="${warnings[*]} ${c_warnings[*]}" -Dcpp_args="${warnings[*]}"
    local check failed=()
    for check in formatting scripts layers compiler_warnings static_analysis; do
        say "checking ${check//_/ }"
        "check_$check" || failed+=("$check")
    done
    ((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
    say "lint passed"
}
