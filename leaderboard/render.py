"""Render scorecards or submitted entries as Markdown, CSV, JSON, LaTeX or a static site."""

import argparse
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.jobs.judging import committed_results
from unlearnbench.leaderboard.entries import RESULTS, load_entries
from unlearnbench.leaderboard.formats import FORMATS
from unlearnbench.leaderboard.ranking import tables
from unlearnbench.system.files import write_file


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, help=f"by default {RESULTS}, else the installed results")
    add("--format", choices=[*FORMATS, "site"], default="markdown")
    add("--output", type=Path, help="a file, or the site's folder (by default `site`)")
    add("--top", type=int, metavar="N", help="only the references and the first N methods")


def run(arguments: argparse.Namespace) -> None:
    if arguments.top is not None and (arguments.top < 1 or arguments.format == "site"):
        raise BenchError("--top takes a number from 1 up, and does not apply to the site")
    paths = arguments.paths or [RESULTS if RESULTS.is_dir() else committed_results()]
    board = tables(load_entries(paths))
    if arguments.format == "site":
        from unlearnbench.leaderboard.site import write_site

        print(write_site(board, arguments.output or Path("site")))
    elif arguments.output:
        write_file(arguments.output, FORMATS[arguments.format](board, arguments.top))
    else:
        print(FORMATS[arguments.format](board, arguments.top), end="")
