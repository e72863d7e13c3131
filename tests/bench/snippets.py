#!/usr/bin/env python3
"""snippets.py PAGE PROGRAM: fails unless each C block of the page is a passage of the program."""

import re
import sys
from pathlib import Path


def unindented(code: str) -> str:
    return "\n".join(line.strip() for line in code.splitlines())


def main() -> None:
    page, program = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
    blocks = re.findall(r"^```c\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    if not blocks:
        sys.exit("the page has no C blocks")
    for block in blocks:
        if unindented(block) not in unindented(program):
            sys.exit(f"this block is not in the program:\n{block}")


if __name__ == "__main__":
    main()
