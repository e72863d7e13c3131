#!/usr/bin/env bash
# rename.sh PATCHELF LIBRARY COPY HEADER: copies hiredis with a prefix on each of its symbols, and
# writes a header that has a program use those names.
set -euo pipefail

patchelf=$1 library=$2 copy=$3 header=$4

strip --strip-unneeded -o "$copy" "$library"
"$patchelf" --remove-rpath "$copy"
"$patchelf" --set-soname "$(basename "$copy")" "$copy"
nm --dynamic --defined-only "$library" | awk '{ print $3, "l1hiredis_" $3 }' >"$copy.names"
"$patchelf" --rename-dynamic-symbols "$copy.names" "$copy"
sed 's/^/#define /' "$copy.names" >"$header"
