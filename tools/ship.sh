# shellcheck shell=bash
# ./dev install and ./dev package. Sourced by ./dev, which sets $root.

release=${root:?}/build/ship
packages=$root/build/packages

# configure_release PREFIX LIBDIR. Sets $bundles_hiredis.
configure_release() {
    need_to_build "${bench_packages[@]:?}"
    # Nothing would keep a hiredis in place that is not in the system's own folders.
    bundles_hiredis=false
    if [[ $(pkg-config --libs-only-L hiredis) == *-L* ]]; then
        bundles_hiredis=true
        need_patchelf
    fi
    configure ship --buildtype=release -Dtests=disabled -Dbench=enabled -Dtls=enabled \
        -Dbundle_hiredis="$bundles_hiredis"
    # Set apart from the other options, since a change of these needs no compiling.
    quietly meson configure "$release" --prefix "$1" --libdir "$2" || die "meson refused $1"
}

install_into() {
    [[ $# == 1 && -n $1 && $1 != -* ]] || die "name one folder, as in: ./dev install ~/.local"
    local prefix as_root=()
    prefix=$(realpath --canonicalize-missing --no-symlinks -- "$1")
    [[ $prefix != *[[:cntrl:]:\;,\$\#\"\'\\]* ]] ||
        die "pkg-config, CMake or the loader would misread $prefix; choose a folder without" \
            ": ; , \$ # quotes or backslashes"
    local destination=${DESTDIR:-}$prefix
    [[ ! -e $destination || -d $destination ]] || die "$destination is not a folder"
    if ! mkdir -p "$destination" 2>/dev/null || [[ ! -w $destination ]]; then
        if ((EUID == 0)) || ! has_program sudo; then
            die "cannot write to $destination"
        fi
        as_root=(sudo)
    fi
    configure_release "$prefix" lib
    build ship
    quietly "${as_root[@]}" meson install -C "$release" --no-rebuild --strip \
        --destdir "${DESTDIR:-}" || die "cannot install into $destination"
    say "installed into $destination. To build with it:"
    say "  export PKG_CONFIG_PATH=$(printf %q "$prefix/lib/pkgconfig")"
}

make_tarball() {
    if [[ ! -e $root/.git ]]; then
        say "leaving out the source tarball, which takes a git checkout"
        return
    fi
    need_packages git
    [[ -z $(git -C "$root" status --porcelain --untracked-files=no) ]] ||
        die "commit your changes first: the tarball holds the last commit, and the packages" \
            "must match it"
    quietly meson dist -C "$release" --no-tests --formats gztar || die "meson dist failed"
    mv "$release"/meson-dist/* "$packages"
}

# stage PACKAGE TAG: installs its files where dpkg's tools look for them.
stage() {
    local tree=$PWD/debian/$1
    quietly meson install -C "$release" --no-rebuild --strip --destdir "$tree" --tags "$2,doc"
    mv "$tree/usr/share/doc/libl1cache" "$tree/usr/share/doc/$1"
    mv "$tree/usr/share/doc/$1"/{NOTICES,copyright}
    gzip -9n <"$root/CHANGELOG.md" >"$tree/usr/share/doc/$1/changelog.gz"
    mkdir "$tree/DEBIAN"
}

# assemble PACKAGE DPKG_GENCONTROL_ARGUMENT...
assemble() {
    local tree=debian/$1
    (cd "$tree" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
    quietly dpkg-gencontrol -p"$1" -P"$tree" -T"$tree.substvars" "${@:2}"
    quietly dpkg-deb --root-owner-group --build "$tree" "$packages"
}

# make_debs LIBDIR: works in the current folder.
make_debs() {
    local version library=debian/libl1cache0
    local maintainer="${DEBFULLNAME:-Unofficial build} <${DEBEMAIL:-nobody@localhost}>"
    version=$(sed -n 's/^Version: //p' "$release/meson-private/l1cache.pc")
    mkdir debian
    { echo "Maintainer: $maintainer" && cat "$root/packaging/control"; } >debian/control
    printf 'libl1cache (%s) unstable; urgency=medium\n\n  * See changelog.gz.\n\n -- %s  %s\n' \
        "$version" "$maintainer" "$(date --rfc-email)" >debian/changelog

    stage libl1cache0 runtime
    stage libl1cache-dev devel
    stage l1bench bench
    gzip -9n debian/l1bench/usr/share/man/man1/l1bench.1
    chmod a-x "$library/usr/$1"/*.so*

    echo "activate-noawait ldconfig" >$library/DEBIAN/triggers
    objdump -p "$library/usr/$1"/*.so* |
        sed -En "s/^ *SONAME +(.*)(\.so\.|-)([0-9]+)(\.so)?$/\1 \3 libl1cache0 (>= $version)/p" |
        sort -u >$library/DEBIAN/shlibs
    quietly dpkg-shlibdeps -T$library.substvars -xlibl1cache0 "$library/usr/$1"/*.so*
    quietly dpkg-shlibdeps -Tdebian/l1bench.substvars -l"$library/usr/$1" \
        debian/l1bench/usr/bin/l1bench

    local hiredis_headers=libhiredis-dev
    [[ $bundles_hiredis == false ]] || hiredis_headers=
    assemble libl1cache0
    assemble libl1cache-dev -Vhiredis:Depends="$hiredis_headers"
    assemble l1bench
}

make_packages() {
    (($# == 0)) || die "package takes no arguments"
    need_packages dpkg-dev
    local libdir work=$release/packaging
    libdir=lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
    umask 022
    configure_release /usr "$libdir"
    rm -rf "$packages" "$work"
    mkdir -p "$packages" "$work"
    make_tarball
    build ship
    cd "$work" || exit
    make_debs "$libdir"
    ls -d "$packages"/*
}
