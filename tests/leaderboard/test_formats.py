"""The board as Markdown, CSV, JSON and LaTeX, and the words and figures in it."""

import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cards import make_card
from hypothesis import given
from hypothesis import strategies as st
from pages import NAMES, write_odd_entries
from support import RESULTS, ROOT, cli, python

from unlearnbench.leaderboard.columns import cells
from unlearnbench.leaderboard.entries import Entry
from unlearnbench.leaderboard.frontier import frontier
from unlearnbench.leaderboard.ranking import table
from unlearnbench.leaderboard.readme import picture
from unlearnbench.leaderboard.reasons import finding, is_ours, outcomes
from unlearnbench.reporting.run import runs_of
from unlearnbench.results.store import Submission


def only_row(*cards):
    found = table([Entry(list(cards))])
    return cells(found, found.standings[0])


def test_names_stay_text_in_each_format():
    for suite in "digits", "celeba":
        write_odd_entries("odd", suite)
    markdown, latex, sheet, data = (
        cli("leaderboard", "odd", f"--format={f}") for f in ("markdown", "latex", "csv", "json")
    )
    for part in markdown.split("###")[1:3]:
        rows = [line for line in part.splitlines() if line.startswith("|")]
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1
    assert not re.search(r"(?<!\\)[<\[]", markdown)
    assert r"\input" not in latex and r"\textbackslash{}input\{x\}" in latex
    names = {row["Method"] for row in csv.DictReader(io.StringIO(sheet))}
    assert names == set(NAMES) - {"=1+1"} | {"'=1+1"}
    assert {e["method"]["name"] for e in json.loads(data)["tables"][0]["entries"]} == set(NAMES)


def test_a_row_says_why_it_falls_short():
    assert only_row(make_card())["Falls short"].text == "-"
    harmed = only_row(make_card((0, 90, 83, 90)))["Falls short"].text
    assert harmed.startswith("group class2 loses 7.0 points (limit ")
    assert only_row(make_card((20, 90, 90, 90)))["Falls short"].text == "FA is 20.0 (limit 1.0)"


def test_too_few_images_are_not_counted_as_a_fault():
    found = table([Entry([make_card((0, 100, 100), before=100, count=2)])])
    assert finding(found) == "Of 1 method, 1 cannot be judged."


def test_a_verdict_that_only_some_seeds_have_says_so():
    row = only_row(make_card((2, 90, 90, 90)), make_card(seed=1), make_card(seed=2))
    assert row["Falls short"].text == "-"
    assert row["Verdict"].noted == "not forgotten (1 of 3 seeds)"


def test_a_table_without_retraining_has_no_ranks_and_names_the_groups():
    row = only_row(make_card((0, 95, 88, 90)))
    assert row["Rank"].text == "-" and row["Forgotten images go to"].text == "class1 100%"
    assert (row["Shift of class1"].text, row["Shift of class2"].text) == ("+5.0", "-2.0")


def test_top_keeps_that_many_methods_in_every_table():
    for found in json.loads(cli("leaderboard", RESULTS, "--format=json", "--top=2"))["tables"]:
        assert [entry["method"]["role"] for entry in found["entries"]].count("method") == 2


def test_only_our_own_excise_is_marked_as_ours():
    def entry(name, source):
        submission = Submission(source=source, paper=None, summary="", flags=[])
        return Entry([make_card(name=name)], submission)

    assert is_ours(entry("excise", "built-in"))
    assert not is_ours(entry("excise", "other==1.0")) and not is_ours(entry("lbhr", "built-in"))


def test_the_finding_counts_each_method_once(board):
    for found in board:
        methods = [row for row in found.standings if row.entry.card.method.role == "method"]
        assert sum(map(len, outcomes(found).values())) == len(methods)
        total, *parts = map(int, re.findall(r"\d+", finding(found)))
        assert total == sum(parts) == len(methods)


def test_a_method_page_gives_the_same_figure_for_retraining_as_the_board(board):
    found = next(one for one in board if one.protocol.name == "cifar10")
    runs = {run.label: run for run in runs_of([row.entry.cards for row in found.standings])}
    row = next(row for row in found.standings if row.entry.card.method.name == "retrain")
    assert runs["lbhr"].metric("rs").retrained == pytest.approx(cells(found, row)["RS"].value)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_the_frontier_holds_just_the_points_that_none_beats(pairs):
    best = frontier([{"cost": cost, "score": score} for cost, score in pairs])
    unbeaten = {
        p for p in pairs if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in pairs)
    }
    assert [(point["cost"], point["score"]) for point in best] == sorted(unbeaten)


def test_the_picture_names_our_method_and_brings_its_own_colours():
    svg = picture(ROOT)
    assert "excise (ours)" in ElementTree.fromstring(svg).itertext() and "currentColor" not in svg


def test_markdown_needs_neither_torch_nor_the_charts():
    script = (
        "import sys; from unlearnbench.cli.main import main;"
        f"main(['leaderboard', {str(RESULTS)!r}, '--output=board.md']);"
        "assert not {'torch', 'vl_convert'} & set(sys.modules)"
    )
    python("-c", script)
    assert "**RA**: " in Path("board.md").read_text()
