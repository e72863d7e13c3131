#!/usr/bin/env python3
"""doc_comments.py HEADER: prints it with its plain comments marked up for Doxygen.

A comment describes what precedes it on its line, or else what follows. The first describes the
file. Every l1_ name in one becomes a link, so Doxygen refuses a name that does not exist.
"""

import re
import sys
from pathlib import Path

# In order. The first alternative of some leaves literal text as it is.
MARKUP = [
    (r"(^ \*     \w\S*://.*|`[^`]*`)|[<>&\\@#%]", lambda found: found[1] or "\\" + found[0]),
    (r"(?<=[ (])\*\w+", r"`\g<0>`"),
    (r"(?<![`\"\w])(l1|L1)_\w+\b(?<!_)", r"#\g<0>"),
    (r"^ \* ([A-Z][a-z]+)  +", r" *\n * @par \1\n * "),
    (r"^ \* {12}", " * "),
]


def mark_up(comment: re.Match[str]) -> str:
    text = comment[1]
    before, after = comment.string[: comment.start()], comment.string[comment.end() :]
    if title := re.fullmatch(r" ---- (.*) ---- ", text):
        return "/** @} */\n" * ("----" in before) + f"/** @name {title[1]} */\n/** @{{ */"
    if before and (after.startswith(("\n#i", "\n/*", "\n\n")) and before.endswith("\n")):
        return ""  # it describes no name
    for pattern, replacement in MARKUP:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    if not before:
        return f"/** @file\n * {text}*/"
    return f"/**<{text}*/" if before.rpartition("\n")[2].strip() else f"/**{text}*/"


def main() -> None:
    header = Path(sys.argv[1]).read_text(encoding="utf-8")
    ending = "/** @} */\n" * ("/* ----" in header)
    header = re.sub(r"/\*(.*?)\*/", mark_up, header, flags=re.DOTALL)
    # l1cache.h states the rule for sized structs once.
    header = header.replace("size_t size;", "size_t size; /**< Set by the _INIT macro. */")
    header = re.sub(r"#define \w+ L1_SIZED_\((\w+)\)", r"/** Initialises #\1. */\n\g<0>", header)
    sys.stdout.write(header + ending)


if __name__ == "__main__":
    main()
