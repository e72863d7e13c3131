#!/usr/bin/env python3
"""pages.py BUILD_DIRECTORY: the manual's samples are compiled, and its links and names exist."""

import json
import re
import sys
import unittest
from pathlib import Path

from manual import FENCED, PAGES, ROOT, prose_of, text_of

BUILD = Path(sys.argv.pop(1))
NAME = re.compile(r"\b(?:l1|L1)_\w+")


def unindented(code: str) -> str:
    return "".join(f"\n{line.strip()}" for line in code.splitlines()) + "\n"


def compiled_examples() -> list[Path]:
    commands = json.loads(text_of(BUILD / "compile_commands.json"))
    sources = (Path(command["directory"], command["file"]).resolve() for command in commands)
    return [source for source in sources if source.is_relative_to(ROOT / "docs")]


def links_of(page: Path) -> list[tuple[Path, str]]:
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


class Pages(unittest.TestCase):
    def test_each_c_sample_is_a_passage_of_a_compiled_example(self) -> None:
        programs = [unindented(text_of(source)) for source in compiled_examples()]
        blocks = [(page, *block) for page in PAGES for block in FENCED.findall(text_of(page))]
        self.assertTrue(blocks)
        for page, language, code in blocks:
            with self.subTest(page=page.name):
                self.assertTrue(language, f"this block names no language:\n{code}")
                is_compiled = any(unindented(code) in program for program in programs)
                self.assertTrue(language != "c" or is_compiled, f"no example has this:\n{code}")

    def test_each_relative_link_leads_somewhere(self) -> None:
        for page in PAGES:
            for target, anchor in links_of(page):
                with self.subTest(page=page.name, target=target.name, anchor=anchor):
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors_of(target))

    def test_the_readme_lists_each_page(self) -> None:
        listed = {target for target, _ in links_of(PAGES[0])}
        self.assertEqual([page for page in PAGES[1:] if page not in listed], [])

    def test_each_public_name_in_the_manual_is_in_a_header(self) -> None:
        headers = (ROOT / "include").rglob("*.h")
        names = {name for header in headers for name in NAME.findall(text_of(header))}
        for page in (page for page in PAGES if page.name != "CHANGELOG.md"):
            with self.subTest(page=page.name):
                self.assertEqual(set(NAME.findall(prose_of(page))) - names, set())


if __name__ == "__main__":
    unittest.main()
