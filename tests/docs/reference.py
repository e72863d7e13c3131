#!/usr/bin/env python3
"""reference.py XML_DIRECTORY: checks Doxygen's view of the headers, and configuration.md by it."""

import re
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from manual import ROOT, prose_of

TREES = [ElementTree.parse(path) for path in sorted(Path(sys.argv.pop(1)).glob("*.xml"))]
SECTIONS = re.split(r"^## ", prose_of(ROOT / "docs/configuration.md"), flags=re.MULTILINE)


def find_all(path: str) -> Iterator[ElementTree.Element]:
    return (element for tree in TREES for element in tree.iterfind(path))


def name_of(element: ElementTree.Element) -> str:
    return element.findtext("name") or element.findtext("compoundname") or ""


def description_of(element: ElementTree.Element) -> str:
    parts = (element.find(tag) for tag in ("briefdescription", "detaileddescription"))
    return "".join(text for part in parts if part is not None for text in part.itertext()).strip()


def row_of(name: str, section: str) -> list[str]:
    """The cells of the row that has the name in its first."""
    rows = (line.split("|")[1:] for line in section.splitlines() if line.startswith("|"))
    return next((cells for cells in rows if f"`{name}`" in cells[0]), [])


class Reference(unittest.TestCase):
    def test_each_enumerator_is_described(self) -> None:
        """Doxygen fails on any other name without a comment."""
        enumerators = list(find_all(".//enumvalue"))
        self.assertTrue(enumerators)
        self.assertEqual([name_of(each) for each in enumerators if not description_of(each)], [])

    def test_each_flag_has_a_row(self) -> None:
        enumerators = find_all(".//enumvalue")
        flags = [name_of(each) for each in enumerators if "<<" in each.findtext("initializer", "")]
        self.assertTrue(flags)
        self.assertEqual([flag for flag in flags if not row_of(flag, "".join(SECTIONS))], [])

    def test_each_option_has_a_row_with_the_default_that_its_header_gives(self) -> None:
        structs = find_all("compounddef[@kind='struct']")
        chosen = [each for each in structs if re.search("_options$|^l1_call$", name_of(each))]
        self.assertTrue(chosen)
        for struct in chosen:
            section = next((s for s in SECTIONS if name_of(struct) in s.partition("\n")[0]), "")
            for field in struct.iterfind(".//memberdef"):
                if name_of(field) != "size":
                    with self.subTest(struct=name_of(struct), field=name_of(field)):
                        self.check_row(row_of(name_of(field), section), description_of(field))

    def check_row(self, row: list[str], description: str) -> None:
        self.assertTrue(row, "docs/configuration.md lacks it")
        if default := re.search(r"[Dd]efault:? (\d+(?:[,.]\d+)*)", description):
            self.assertEqual(row[1].split()[0], default[1])


if __name__ == "__main__":
    unittest.main()
