#!/usr/bin/env bash
# notices.sh "HEADER..." COMPILER...: prints the copyright notices and licences in those headers.
set -euo pipefail

echo "libl1cache and l1bench contain code from other projects, under the terms below."
echo "These terms do not cover their own code."
for header in $1; do
    path=$("${@:2}" -E -H -x c -o /dev/null - <<<"#include <$header>" 2>&1 |
        sed -n "s|^\. \(.*/$header\)$|\1|p")
    printf '\n==== %s\n\n' "$header"
    awk '/\/\*/ { comment = "" }
         { comment = comment $0 "\n" }
         /\*\// && comment ~ /Copyright/ { printf "%s", comment; comment = ""; found = 1 }
         END { exit !found }' "$path"
done
