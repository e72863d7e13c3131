#!/usr/bin/env python3
"""man_page.py L1BENCH VERSION: prints l1bench's manual page, made of each scenario's --help."""

import re
import subprocess
import sys


def paragraphs_of_help(program: str, *scenario: str) -> list[str]:
    text = subprocess.check_output([program, *scenario, "--help"], encoding="utf-8")
    return text.strip().split("\n\n")


def roff(text: str) -> str:
    """As one line, in which nothing is taken for a request or a hyphen."""
    return "\\&" + " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-")


def entries(listing: str) -> list[tuple[str, str]]:
    """The terms under a heading, each with its text, which may go on in deeper lines."""
    return re.findall(r"^  (--\S+(?: [A-Z]+\b)?|\S+) +(.*(?:\n   .*)*)", listing, re.MULTILINE)


def print_paragraphs(paragraphs: list[str]) -> None:
    for paragraph in paragraphs:
        if paragraph.startswith(("Options:", "Scenarios,")):
            for term, text in entries(paragraph):
                print(f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}")
        else:
            print(f".PP\n{roff(paragraph)}")


def main() -> None:
    program, version = sys.argv[1:]
    usage, *description, options, scenarios, closing = paragraphs_of_help(program)
    notes, exit_status = closing.split("Exit status:")
    print(f'.TH L1BENCH 1 "" "libl1cache {version}" "User Commands"\n.nh\n.ad l')
    print(".SH NAME\nl1bench \\- measure libl1cache in front of a Redis")
    for heading, paragraphs in {
        "SYNOPSIS": [usage.removeprefix("Usage:")],
        "DESCRIPTION": [*description, notes],
        "OPTIONS": [options],
        "SCENARIOS": [scenarios],
    }.items():
        print(f".SH {heading}")
        print_paragraphs(paragraphs)
    for name, _ in entries(scenarios)[1:]:  # the first is the default
        usage, *rest = paragraphs_of_help(program, name)
        print(f".SS {roff(usage.removeprefix('Usage:'))}")
        print_paragraphs(rest)
    print(f".SH EXIT STATUS\n{roff(exit_status)}")
    print(
        ".SH ENVIRONMENT\n.TP\n.B REDIS_SERVER\n"
        "The program to start as a private Redis; default redis\\-server."
    )


if __name__ == "__main__":
    main()
