#!/usr/bin/env python3
"""Sums the output of `llvm-cov export`, read from stdin, for each layer of the library.

llvm-cov's own summary takes only the best copy of an inline function, and cannot tell whose macro a
branch is in. This counts each branch once for each place in the source, over all copies.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

FOREIGN_MACROS = re.compile(r"(uthash|utlist|ck_\w+|assert)\.h")
EXPANSION_REGION = 1


class Span(NamedTuple):
    file: Path
    line: int
    column: int
    end_line: int
    end_column: int


class Branch(NamedTuple):
    """One outcome of a condition. `path` leads from the function through any macros to it."""

    path: tuple[Span, ...]
    outcome: bool

    @property
    def is_own(self) -> bool:
        return not FOREIGN_MACROS.fullmatch(self.path[-1].file.name)


@cache
def located(filename: str) -> Path:
    return Path(filename).resolve()


def branches_of(function: dict[str, Any]) -> Iterator[tuple[Branch, int]]:
    expansions = {
        region[6]: (region[:4], region[5])
        for region in function["regions"]
        if region[7] == EXPANSION_REGION
    }

    def path_to(corners: list[int], file: int) -> tuple[Span, ...]:
        outer = path_to(*expansions[file]) if file in expansions else ()
        return (*outer, Span(located(function["filenames"][file]), *corners))

    for *corners, if_true, if_false, file, _, _ in function["branches"]:
        path = path_to(corners, file)
        yield Branch(path, True), if_true
        yield Branch(path, False), if_false


def share(covered: int, total: int) -> str:
    return f"{covered:>7,} of {total:>6,} {covered / total:>6.1%}"


def tally(counts: list[int]) -> tuple[int, int]:
    return sum(count > 0 for count in counts), len(counts)


def print_row(name: str, files: list[dict[str, Any]], branches: list[int]) -> None:
    lines = [file["summary"]["lines"] for file in files]
    covered, total = (sum(each[field] for each in lines) for field in ("covered", "count"))
    print(f"{name:8}{share(covered, total)}  {share(*tally(branches))}")


def describe(branch: Branch, library: Path) -> str:
    span = branch.path[0]
    end = span.end_column - 1 if span.end_line == span.line else None
    text = span.file.read_text().splitlines()[span.line - 1][span.column - 1 : end]
    place = f"{span.file.relative_to(library.parent)}:{span.line}:{span.column}"
    return f"{place}: never {str(branch.outcome).lower()}: {text}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="the folder of the layers")
    parser.add_argument("--gaps", type=Path, required=True, help="lists the branches never taken")
    parser.add_argument("--minimum", type=float, required=True, help="percentage of branches")
    arguments = parser.parse_args()
    library = arguments.library.resolve()
    export = json.load(sys.stdin)["data"][0]

    counts: Counter[Branch] = Counter()
    for function in export["functions"]:
        if located(function["filenames"][0]).is_relative_to(library):
            for branch, count in branches_of(function):
                counts[branch] += count
    own = {branch: count for branch, count in counts.items() if branch.is_own}

    print(f"{'Lines':>32}{'Branches':>26}")
    layers = {path.name: path for path in sorted(library.iterdir()) if path.is_dir()}
    for name, folder in {**layers, "total": library}.items():
        print_row(
            name,
            [file for file in export["files"] if located(file["filename"]).is_relative_to(folder)],
            [own[branch] for branch in own if branch.path[0].file.is_relative_to(folder)],
        )
    print(f"{'with uthash, libck and assert':34}{share(*tally(list(counts.values())))}")

    gaps = sorted(branch for branch, count in own.items() if count == 0)
    arguments.gaps.write_text("".join(describe(branch, library) for branch in gaps))
    if 100 * (len(own) - len(gaps)) < arguments.minimum * len(own):
        sys.exit(f"branch coverage is below {arguments.minimum:g}%")


if __name__ == "__main__":
    main()
