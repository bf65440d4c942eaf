"""Finding a worksheet's formulas that were never calculated.

A program that writes workbooks stores no result for a formula, as openpyxl does, or stores 0 and asks for a full
calculation on opening, as XlsxWriter does. The workbook's reader would give an empty cell, or that 0.
"""

from __future__ import annotations

import re
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

_FORMULA = re.compile(rb"f(?<=[<:]f)[\s>/]")  # the tag <f>; a pattern that starts with a letter is found fastest


def uncalculated_cells(archive: ZipFile, sheet: str) -> list[tuple[int, int]]:
    """Return the row and the column, counted from 0, of each formula of a sheet that has no result."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    content = archive.read(_member(archive, book, sheet))
    if not _FORMULA.search(content):
        return []
    stale = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in book.iterfind("{*}calcPr"))
    found, row = [], 0
    for _, element in ElementTree.iterparse(BytesIO(content)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 1)), 0
        for cell in element.iterfind("{*}c"):
            column = column_number(cell.get("r", "").rstrip("0123456789")) or column + 1
            if cell.find("{*}f") is not None and not _has_result(cell, stale):
                found.append((row - 1, column - 1))
        element.clear()
    return found


def column_number(letters: str) -> int:
    """Return the number of a column such as "AB", counted from 1."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _has_result(cell: ElementTree.Element, stale: bool) -> bool:
    result = cell.findtext("{*}v")
    if stale:
        return result not in (None, "", "0")
    return bool(result) or cell.get("t") in ("str", "inlineStr")  # the result may be empty text


def _member(archive: ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """Return the name in the archive of a sheet's XML."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    entry = next(entry for entry in book.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    target = next(targets[value] for key, value in entry.items() if key.endswith("}id"))
    return target[1:] if target.startswith("/") else f"xl/{target}"
