"""Label files as people save them."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unlearnbench.errors import BenchError, unknown

IMAGE_COLUMNS = ("image_id", "image", "file", "filename", "file_name", "path", "image_path", "img")
TRUTH = {
    **dict.fromkeys(["1", "+1", "1.0", "true", "yes"], True),
    **dict.fromkeys(["-1", "-1.0", "0", "0.0", "false", "no"], False),
}


class Row(NamedTuple):
    where: str  # file and line
    image: str
    values: list[str]


def plain(name: str) -> str:
    """A column's name without the letter case and word separators that vary between copies."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def truth(value: object, where: str) -> bool:
    word = str(value).casefold().replace("\N{MINUS SIGN}", "-")
    if word not in TRUTH:
        raise BenchError(f"{where}: {value!r} is not one of 1/-1, 1/0 or true/false")
    return TRUTH[word]


def cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def separator_of(line: str) -> str:
    try:
        return csv.Sniffer().sniff(line.strip().replace('"', ""), ",;\t| ").delimiter
    except csv.Error:
        return " "


def read_rows(
    raw: bytes, file: str, columns: Sequence[str] = (), optional: Sequence[str] = ()
) -> Iterator[Row]:
    """Each image's values in `columns`, then in `optional` ("" where there is no such column).

    The header is the first row that names all of `columns`. With no `columns`, the table starts
    at the first row that names an image file, and its second column is read.
    """
    # UTF-8, -16 or -32. Other bytes show as escapes, so different names stay different.
    text = raw.decode(json.detect_encoding(raw), "backslashreplace")
    lines = [(f"{file}, line {n}", line) for n, line in enumerate(text.splitlines(), 1)]
    start, separator, header = find_start([line for _, line in lines], file, columns)
    rows = ((where, cells(line, separator)) for where, line in lines[start:])
    seen: dict[str, list[str]] = {}
    places: list[int | None] = []
    for where, row in rows:
        if not any(row):
            continue
        if not seen:
            if separator == " " and len(row) == len(header) + 1:  # as in CelebA's own file
                header = ["image", *header]
            named = [header.index(name) for name in IMAGE_COLUMNS if name in header]
            wanted = [plain(name) for name in (*columns, *optional)]
            places = [named[0] if named else 0]
            places += [header.index(name) if name in header else None for name in wanted] or [1]
            width = len(header or row)
        if len(row) < width or any(row[width:]) or width < 2:
            raise BenchError(f"{where} has {len(row)} values, where {max(width, 2)} are expected")
        image, *values = ("" if place is None else row[place] for place in places)
        if not all(row[place] for place in places if place is not None):
            raise BenchError(f"{where} has an empty cell where an image or its label belongs")
        if image in seen:
            same = "with the same labels" if seen[image] == values else "with other labels"
            raise BenchError(f"{where} lists {image!r} a second time, {same}; keep one row")
        seen[image] = values
        yield Row(where, image, values)


def find_start(lines: list[str], file: str, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line of data, the separator, and the header's names."""
    widest: list[str] = []
    for number, line in enumerate(lines[:100]):
        separator = separator_of(line)
        names = [plain(cell) for cell in cells(line, separator)]
        if not columns and names and re.search(r"\.(jpe?g|png)$", names[0]):
            return number, separator, []
        if columns and len(names) > 1 and all(plain(column) in names for column in columns):
            if twice := [column for column in columns if names.count(plain(column)) > 1]:
                raise BenchError(f"{file} has two columns named {twice[0]!r}; rename one")
            return number + 1, separator, names
        widest = max(widest, cells(line, separator), key=len)
    absent = [column for column in columns if plain(column) not in map(plain, widest)]
    if absent and widest:
        raise unknown("column", absent[0], widest, file)
    raise BenchError(f"{file} is not a table of images and labels")
