#!/bin/sh
# Prints a C header in which each NAME.lua is the string NAME_LUA, without comments or indentation,
# and NAME_SHA is the digest by which Redis knows it. A line "--include FILE" stands for that file.
set -eu

text_of() {
    awk -v directory="$(dirname "$1")" '
        $1 == "--include" { while ((getline line < (directory "/" $2)) > 0) print line; next }
        { print }' "$1" | sed -e '/^ *--/d' -e '/^$/d' -e 's/^ *//'
}

for script in "$@"; do
    name=$(basename "$script" .lua | tr '[:lower:]' '[:upper:]')
    printf '#define %s_SHA "%.40s"\n' "$name" "$(text_of "$script" | sha1sum)"
    printf '#define %s_LUA \\\n' "$name"
    text_of "$script" | sed -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n" \\/'
    printf '""\n'
done
