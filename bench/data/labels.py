"""Label files as people save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from unlearnbench.data.names import EXTENSIONS, as_text
from unlearnbench.errors import BenchError, unknown

IMAGE_COLUMNS = ("image_id", "image", "file", "filename", "file_name", "path", "image_path", "img")
ID_COLUMNS = (*IMAGE_COLUMNS, "filepath", "file_path", "image_name", "id")
TRUTH = {
    **dict.fromkeys(["1", "+1", "1.0", "true", "yes"], True),
    **dict.fromkeys(["-1", "-1.0", "0", "0.0", "false", "no"], False),
}


class Row(NamedTuple):
    where: str  # file and line
    image: str
    values: list[str]


def plain(name: str) -> str:
    """Return a name without the letter case and word separators that vary between copies."""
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


def parsed(
    lines: list[str], start: int, separator: str, file: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's first line and its cells. A quoted cell may span several lines."""
    rest = (f"{line.strip()}\n" if separator == " " else line for line in lines[start:])
    # The extra line is a row of its own unless a quote that was never closed swallows it.
    reader = csv.reader(chain(rest, ["\n"]), delimiter=separator, skipinitialspace=True)
    where = f"{file}, line {start + 1}"
    with suppress(csv.Error):  # such a cell can also pass the reader's limit on its length
        for row in reader:
            if start + reader.line_num > len(lines):
                if not row:
                    return
                break
            yield where, [cell.strip() for cell in row]
            where = f"{file}, line {start + reader.line_num + 1}"
    raise BenchError(f"{where} opens a quote that is never closed")


def separator_of(line: str) -> str:
    try:
        return csv.Sniffer().sniff(line.strip().replace('"', ""), ",;\t| ").delimiter
    except csv.Error:
        return " "


def read_rows(
    raw: bytes, file: str, columns: Sequence[str] = (), optional: Sequence[str] = ()
) -> Iterator[Row]:
    """Yield each image's values in `columns`, then in `optional` ("" where the table lacks it).

    The header is the first row that names all of `columns`. With no `columns`, the table starts
    at the first row that names an image file, and its second column is read.
    """
    lines = io.StringIO(as_text(raw), newline=None).readlines()
    start, separator, header = find_start(lines, file, columns)
    rows = parsed(lines, start, separator, file)
    wanted = [plain(name) for name in (*columns, *optional)]
    seen: dict[str, list[str]] = {}
    places: list[int | None] = []
    for where, row in rows:
        if not any(row):
            continue
        if not seen:
            if separator == " " and len(row) == len(header) + 1:  # as in CelebA's own file
                header = ["image", *header]
            places = [image_column(header, row, wanted)]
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


def image_column(header: list[str], row: list[str], labels: list[str]) -> int:
    """Return the column that is named as the images', else one of file names, else one of ids."""
    files = [n for n, cell in enumerate(row) if cell.casefold().endswith(tuple(EXTENSIONS))]
    named, ids = (
        [header.index(name) for name in names if name in header and name not in labels]
        for names in (IMAGE_COLUMNS, ID_COLUMNS)
    )
    return [*named, *files, *ids, 0][0]


def find_start(lines: list[str], file: str, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the first line of data, the separator, and the header's names."""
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
