#!/bin/sh
# Prints a C header in which each NAME.lua is the string NAME_LUA, without comments or indentation.
set -eu
for script in "$@"; do
    printf '#define %s_LUA \\\n' "$(basename "$script" .lua | tr '[:lower:]' '[:upper:]')"
    sed -e '/^ *--/d' -e '/^$/d' -e 's/^ *//' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n" \\/' "$script"
    printf '""\n'
done
