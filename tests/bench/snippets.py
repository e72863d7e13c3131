#!/usr/bin/env python3
"""snippets.py PAGE PROGRAM...: fails unless each C block of the page is a passage of a program."""

import re
import sys
from pathlib import Path


def unindented(code: str) -> str:
    return "\n".join(line.strip() for line in code.splitlines())


def main() -> None:
    page, *programs = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
    blocks = re.findall(r"^```c\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    if not blocks:
        sys.exit("the page has no C blocks")
    for block in blocks:
        if not any(unindented(block) in unindented(program) for program in programs):
            sys.exit(f"this block is in no program:\n{block}")


if __name__ == "__main__":
    main()
