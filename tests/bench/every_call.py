#!/usr/bin/env python3
"""every_call.py L1BENCH ROOT: runs `calls` briefly, and fails unless it times every function."""

import json
import re
import subprocess
import sys
from pathlib import Path

# Between them they take every path of the scenario. The other shapes only differ in size.
SHAPES = {
    "small": "l1_",
    "threads": "l1_get",
    "entries": "l1_get",
    "tls": "l1_mget",
    "cluster": "l1_m",
}
BRIEFLY = "--keys 20 --threads 3 --rounds 1 --round-time 0.001 --json"


def timed_functions(l1bench: str, shape: str, start: str) -> set[str]:
    command = [l1bench, "calls", "--case", shape, "--call", start, *BRIEFLY.split()]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    rows = [row for row in json.loads(output)["tables"]["calls"] if row["l1_ns"] > 0]
    return {name for row in rows for name in [row["call"].split("/")[0], *row["with"].split()]}


def names_in(paths: list[Path], pattern: str) -> set[str]:
    texts = (path.read_text(encoding="utf-8") for path in paths)
    return {name for text in texts for name in re.findall(pattern, text, re.MULTILINE)}


def main() -> None:
    l1bench, root = sys.argv[1], Path(sys.argv[2])
    public = names_in(list(root.glob("include/**/*.h")), r"^L1_API [^(]*\b(l1_\w+)\(")
    called = names_in(list(root.glob("bench/calls/*")), r"\b(l1_\w+)\(")
    timed = set().union(*(timed_functions(l1bench, *run) for run in SHAPES.items()))
    if wrong := public ^ (timed & called):
        sys.exit(f"bench/calls and include disagree about: {' '.join(sorted(wrong))}")


if __name__ == "__main__":
    main()
