# shellcheck shell=bash
# Finds what ./dev needs and installs what is missing. Sourced by ./dev, which sets $root.

deps=${root:?}/.deps
hiredis_minimum=1.0.2
build_packages=(meson ninja-build pkg-config gcc libc6-dev)
library_packages=(libck-dev uthash-dev libxxhash-dev)
tls_packages=(libssl-dev)

# Messages go to stderr, which leaves stdout to the program that ./dev runs.
say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$*"
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

has_program() {
    command -v "$1" >/dev/null
}

# has_header HEADER [COMPILER]
has_header() {
    "${2:-${CC:-cc}}" -E -include "$1" -x c /dev/null &>/dev/null
}

# Looks for what a Debian package provides, so that a copy from anywhere else counts too.
is_provided() {
    case $1 in
    gcc) has_program "${CC:-cc}" ;;
    g++) has_program "${CXX:-c++}" ;;
    ninja-build) has_program ninja ;;
    redis-server) has_program "${REDIS_SERVER:-redis-server}" ;;
    prometheus) has_program promtool ;;
    llvm) has_program llvm-cov && has_program llvm-profdata ;;
    dpkg-dev) has_program dpkg-shlibdeps ;;
    groff-base) has_program groff ;;
    qemu-user) has_program qemu-aarch64 ;;
    gcc-aarch64-linux-gnu) has_program aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) has_header gnu/stubs-lp64.h aarch64-linux-gnu-gcc ;;
    libc6-dev) has_header stdio.h ;;
    uthash-dev) has_header uthash.h ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null ;;
    libck-dev) pkg-config --exists ck ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libhiredis-dev) pkg-config --atleast-version="$hiredis_minimum" hiredis ;;
    libssl-dev) pkg-config --atleast-version=3 openssl ;;
    libsqlite3-dev) pkg-config --exists sqlite3 ;;
    libuv1-dev) pkg-config --exists libuv ;;
    lib*-dev) pkg-config --exists "${1%-dev}" ;;
    *) has_program "$1" ;;
    esac 2>/dev/null
}

need_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        is_provided "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "missing: ${missing[*]}"
    has_program apt-get ||
        die "install your system's equivalents of those Debian packages, then run this again"
    local advice="as root, run: apt-get install ${missing[*]}"
    if ((EUID != 0)); then
        has_program sudo || die "$advice"
        as_root=(sudo)
    fi
    say "installing with ${as_root[*]:+sudo }apt-get"
    # One unreachable repository fails the update, though the others may have all that is needed.
    quietly "${as_root[@]}" apt-get update || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}" || die "$advice"
    for package in "${missing[@]}"; do
        if [[ $package =~ ^(redis-server|prometheus)$ && -d /run/systemd/system ]]; then
            say "that also started the $package service, which nothing here uses. To stop it:" \
                "systemctl disable --now $package"
        fi
    done
}

# from_conda_forge PREFIX ARGUMENT...: fills PREFIX once. Fails if that cannot be done.
from_conda_forge() {
    local prefix=$1 installer
    shift
    [[ -f $prefix/.complete ]] && return
    for installer in micromamba mamba conda; do
        has_program "$installer" || continue
        say "installing ${prefix#"$root"/} from conda-forge with $installer"
        rm -rf "$prefix"
        quietly "$installer" create --yes --prefix "$prefix" --override-channels \
            --channel conda-forge "$@" && touch "$prefix/.complete" && return
    done
    return 1
}

apt_offers_recent_hiredis() {
    has_program apt-cache || return 1
    local version
    version=$(LC_ALL=C apt-cache policy libhiredis-dev | awk '$1 == "Candidate:" { print $2 }')
    [[ $version == [0-9]* ]] && dpkg --compare-versions "$version" ge "$hiredis_minimum"
}

need_hiredis() {
    is_provided libhiredis-dev && return
    local prefix=$deps/hiredis
    if [[ ! -f $prefix/.complete ]]; then
        if apt_offers_recent_hiredis; then
            need_packages libhiredis-dev
            return
        fi
        say "missing: hiredis $hiredis_minimum or later, the first to parse RESP3 safely"
    fi
    # Its dependencies are conda's compiler runtimes, which would displace the system's once this
    # prefix is on the run path.
    from_conda_forge "$prefix" --no-deps "libhiredis>=$hiredis_minimum" ||
        die "cannot install hiredis. Either put micromamba, mamba or conda on PATH, or build" \
            "hiredis from https://github.com/redis/hiredis and add the folder with its" \
            "hiredis.pc to PKG_CONFIG_PATH. Then run this again."
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
}

# Everything that building the library takes, and the packages given.
need_to_build() {
    need_packages "${build_packages[@]}" "${library_packages[@]}" "${tls_packages[@]}" "$@"
    need_hiredis
}

# Likewise for running it.
need_library_and() {
    need_to_build redis-server "$@"
}

# One that can rename symbols, which Debian 12's cannot.
need_patchelf() {
    [[ $(patchelf --help 2>&1) == *--rename-dynamic-symbols* ]] && return
    from_conda_forge "$deps/patchelf" "patchelf>=0.18" ||
        die "bundling hiredis takes patchelf 0.18 or later. Put that, or else micromamba, mamba" \
            "or conda, on PATH."
    PATH=$deps/patchelf/bin:$PATH
}

# Sets $rocksdb_prefix, to nothing if RocksDB cannot be had: it is only a peer in the benchmark.
need_rocksdb() {
    rocksdb_prefix=$deps/rocksdb
    from_conda_forge "$rocksdb_prefix" rocksdb && return
    say "leaving out RocksDB's HyperClockCache, which takes micromamba, mamba or conda to install"
    rocksdb_prefix=
}

# need_server NAME[-VERSION], such as redis-6.2 or valkey. Sets $server_program.
need_server() {
    local package=${1%%-*}-server version=
    [[ $1 != *-* ]] || version="=${1#*-}"
    from_conda_forge "$deps/$1" "$package$version" ||
        die "cannot install $package$version, which takes micromamba, mamba or conda on PATH"
    # shellcheck disable=SC2034 # ./dev reads it
    server_program=$deps/$1/bin/$package
}

# Gives apt a state of its own, so that the system's architectures and package lists stay as
# they are.
unpack_arm64_packages() {
    local sysroot=$1 archive
    shift
    local state=$sysroot/apt
    local apt=(apt-get -o Dir::State="$state" -o Dir::State::status=/dev/null
        -o Dir::Cache="$state" -o APT::Architecture=arm64 -o APT::Architectures=arm64)
    say "unpacking arm64 builds into ${sysroot#"$root"/}: $*"
    rm -rf "$sysroot"
    mkdir -p "$state/lists/partial"
    quietly "${apt[@]}" update || true
    (cd "$state" && quietly "${apt[@]}" download "$@") ||
        die "cannot download them: apt needs a source with arm64 packages, as Debian's have"
    for archive in "$state"/*.deb; do
        dpkg-deb --extract "$archive" "$sysroot"
    done
    rm -rf "$state"
}

# Sets $aarch64_cross_file.
need_aarch64_toolchain() {
    need_packages "${build_packages[@]}" gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    local sysroot=$deps/aarch64
    local libraries=$sysroot/usr/lib/aarch64-linux-gnu
    aarch64_cross_file=$sysroot/cross.ini
    [[ -f $aarch64_cross_file ]] && return
    unpack_arm64_packages "$sysroot" "${library_packages[@]}" libck0 libxxhash0 \
        libcmocka-dev libcmocka0
    cat >"$aarch64_cross_file" <<EOF
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu', '-E', 'LD_LIBRARY_PATH=$libraries']

[built-in options]
c_args = ['-isystem', '$sysroot/usr/include', '-isystem', '$sysroot/usr/include/aarch64-linux-gnu']
c_link_args = ['-L$libraries']

[properties]
sys_root = '$sysroot'
pkg_config_libdir = ['$libraries/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
EOF
}
