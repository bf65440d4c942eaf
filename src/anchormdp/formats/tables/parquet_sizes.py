"""What a Parquet file would unpack to, from its page headers. Polars neither tells this nor limits it."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any, BinaryIO

from anchormdp.formats.reading import Options, check_declared, damaged

_VALUE_BYTES = 8
_MAGIC = b"PAR1"

# The numbers of the fields in Parquet's Thrift structures.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_ROWS = 1, 3
_COLUMN_DETAILS = 3
_VALUES, _PACKED, _FIRST_PAGE, _DICTIONARY = 5, 7, 9, 11
_PAGE_UNPACKED, _PAGE_PACKED, _PAGE_DATA, _PAGE_DICTIONARY, _PAGE_DATA_V2 = 2, 3, 5, 7, 8


def check_sizes(path: Path, options: Options) -> None:
    """Refuse a file that unpacks past the limit, or whose counts disagree."""
    with path.open("rb") as file:
        footer, size = _footer(file), 0
        groups = footer[_FILE_GROUPS]
        check_declared("rows", footer[_FILE_ROWS], sum(group[_GROUP_ROWS] for group in groups))
        for group in groups:
            for column in group[_GROUP_COLUMNS]:
                size += _unpacked(file, column[_COLUMN_DETAILS], group[_GROUP_ROWS])
    options.check_unpacked(size, path)


def _footer(file: BinaryIO) -> dict[int, Any]:
    length = file.seek(0, io.SEEK_END)
    file.seek(max(length - 8, 0))
    tail = file.read()
    if tail[4:] != _MAGIC:
        raise damaged("it does not end as a Parquet file does")
    file.seek(length - 8 - int.from_bytes(tail[:4], "little"))
    return _structure(file)


def _unpacked(file: BinaryIO, column: dict[int, Any], rows: int) -> int:
    """Return the bytes of one column of one group of rows, as pages or as values, whichever are more."""
    start = min(filter(None, (column[_FIRST_PAGE], column.get(_DICTIONARY))), default=0)
    size = values = 0
    file.seek(start)
    while file.tell() < start + column[_PACKED]:
        page = _structure(file)
        count = (page.get(_PAGE_DATA) or page.get(_PAGE_DATA_V2) or page.get(_PAGE_DICTIONARY) or {1: 0})[1]
        if min(count, page[_PAGE_PACKED], page[_PAGE_UNPACKED]) < 0:
            raise damaged("a page has a negative size")
        size += max(page[_PAGE_UNPACKED], _VALUE_BYTES * count)
        values += 0 if _PAGE_DICTIONARY in page else count
        file.seek(page[_PAGE_PACKED], io.SEEK_CUR)
    check_declared("values in a column", column[_VALUES], values)
    check_declared("rows in a column", rows, min(rows, values))  # a column of lists has more values than rows
    return size


def _structure(file: BinaryIO) -> dict[int, Any]:
    """Read a structure in Thrift's compact protocol: its integers, lists and structures, by field number."""
    fields, number = {}, 0
    while head := file.read(1)[0]:
        number = number + (head >> 4) if head >> 4 else _signed(file)
        fields[number] = None if head & 15 in (1, 2) else _value(file, head & 15)  # the type itself holds a flag
    return fields


def _value(file: BinaryIO, kind: int) -> Any:
    if kind in (4, 5, 6):
        return _signed(file)
    if kind == 12:
        return _structure(file)
    if kind in (9, 10):
        head = file.read(1)[0]
        return [_value(file, head & 15) for _ in range(head >> 4 if head >> 4 < 15 else _unsigned(file))]
    if length := _unsigned(file) if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8}[kind]:  # text, a byte or a double
        file.seek(length - 1, io.SEEK_CUR)
        file.read(1)[0]  # fails past the end
    return None


def _signed(file: BinaryIO) -> int:
    zigzag = _unsigned(file)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _unsigned(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number
