"""Users' text, made safe for each kind of table that we write."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from unlearnbench.system.console import printable

LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


def markdown(text: str) -> str:
    """Backslashes before what could start markup, a bare link, a mention or a formula."""
    return re.sub(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in printable(text))


def spreadsheet(text: str) -> str:
    """An apostrophe before what a spreadsheet would run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[markdown(cell) for cell in row] for row in rows]
    return tabulate(cells, [markdown(name) for name in header], "github", disable_numparse=True)


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    return tabulate(cells, [printable(name) for name in header], disable_numparse=True)
