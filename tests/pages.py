"""Boards and helpers for the tests of the site and the report."""

import json
from pathlib import Path

from support import cli, committed, write

# Names that are markup, formulas, paths or expressions somewhere, or keys of every JS object.
NAMES = [
    "<script>alert(1)</script>",
    "'\"><img src=x onerror=alert(1)>",
    "a|b",
    "=1+1",
    r"\input{x}",
    "../../up",
    "[x](javascript:alert(1))",
    "constructor",
    "__proto__",
]


def write_odd_entries(folder, suite="digits"):
    """Write an entry for each of `NAMES`. Its classes, checks and other texts have them too."""
    content = json.loads(committed(suite=suite).read_text())
    content["submission"].update(paper="javascript:alert(1)", summary=NAMES[0])
    for number, name in enumerate(NAMES):
        for card in content["scorecards"]:
            card["method"]["name"] = name
            card["suite"].update(note=NAMES[0], forget=NAMES[:2])
            card["command"] = card["checks"][0]["message"] = NAMES[1]
            for group, odd in zip(card["groups"], NAMES, strict=False):
                group["name"] = odd
        write(Path(folder, f"{suite}-{number}.json"), json.dumps(content))


def address(output):
    """Return the address of the page that a command names on its last line."""
    return Path(output.splitlines()[-1]).absolute().as_uri()


def build_site(entries, folder):
    return address(cli("leaderboard", entries, "--format=site", f"--output={folder}"))
