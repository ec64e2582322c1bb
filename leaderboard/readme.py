"""Render the committed results into this repository's pages. Run it from the root."""

import re
from pathlib import Path

from unlearnbench.leaderboard.entries import RESULTS, load_entries
from unlearnbench.leaderboard.formats import as_markdown
from unlearnbench.leaderboard.ranking import tables
from unlearnbench.system.files import read_text, write_file

REGION = re.compile(r"(?<=<!-- board -->\n).*?(?=<!-- end of board -->)", re.DOTALL)
HEADLINE = (
    "Rank",
    "Method",
    "Distance",
    "DP retained",
    "FA",
    "RA",
    "RS",
    "RTR",
    "Verdict",
    "Seeds",
)


def rendered(root: Path) -> dict[Path, str]:
    board = tables(load_entries([root / RESULTS]))
    main = [
        t
        for name in ("cifar10", "celeba")
        for t in [t for t in board if t.protocol.name == name][:1]
    ]
    parts = {
        root / "leaderboard/README.md": as_markdown(board),
        root / "README.md": as_markdown(main, top=3, columns=HEADLINE),
    }
    return {
        page: REGION.sub(lambda _, text=text: text, read_text(page))  # type: ignore[misc]
        for page, text in parts.items()
    }


if __name__ == "__main__":
    for page, content in rendered(Path()).items():
        write_file(page, content)
