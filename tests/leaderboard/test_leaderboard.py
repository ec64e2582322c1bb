import copy
import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, write

from unlearnbench.jobs.method_params import defaults
from unlearnbench.leaderboard.entries import load_entries
from unlearnbench.leaderboard.ranking import Standing, assign_ranks, table, tables
from unlearnbench.leaderboard.readme import rendered
from unlearnbench.results.store import save_scorecard
from unlearnbench.suites import PARAMS
from unlearnbench.system.files import read_toml
from unlearnbench.system.imports import METHODS, is_built_in, registered

RESULTS = ROOT / "leaderboard/results"
NAMES = [
    "<script>alert(1)</script>",
    "a|b",
    "=1+1",
    r"\input{x}",
    "../../up",
    "[x](javascript:alert(1))",
]


@pytest.fixture(scope="module")
def board():
    return tables(load_entries([RESULTS]))


def committed(name="lbhr", suite="digits"):
    return next(RESULTS.glob(f"{suite}-*/{name}.json"))


def edited(change, name="lbhr"):
    content, source = json.loads(committed(name).read_text()), committed(name)
    change(content)
    return write(Path("results", *source.parts[-2:]), json.dumps(content))


def test_the_rendered_board_agrees_with_the_results():
    for page, content in rendered(ROOT).items():
        assert "| Rank" in content
        assert page.read_text() == content, "run `tox -e board`"


def test_the_committed_results_are_consistent_and_complete(board):
    assert "FAILED" not in cli("verify", "--no-run", RESULTS)
    names = {name for name, points in registered(METHODS).items() if is_built_in(points[0])}
    for suite in "digits", "cifar10", "celeba":
        rows = next(t for t in board if t.protocol.name == suite).standings
        seeds = {row.entry.card.method.label: len(row.entry.cards) for row in rows}
        expected = names - ({"retrain"} if suite == "celeba" else set())
        assert expected <= set(seeds)
        assert min(seeds[name] for name in expected) >= 3


def test_the_committed_results_have_todays_settings(board):
    for card in (row.entry.card for one in board for row in one.standings):
        suite, method = card.suite, card.method
        now = defaults(read_toml(PARAMS), suite.name, suite.train, method.name) | method.explicit
        assert method.params == method.params | now, f"submit {method.name} on {suite.name} again"


def test_neither_hiding_nor_wrecking_wins(board):
    rows = {
        row.entry.card.method.label: row.entry
        for row in next(t for t in board if t.protocol.name == "cifar10").standings
    }
    honest, wrecked = copy.deepcopy(rows["retrain"]), copy.deepcopy(rows["retrain"])
    for name, entry in {"honest": honest, "wrecked": wrecked}.items():
        for card in entry.cards:
            card.method.name, card.method.role = name, "method"
    for card in wrecked.cards:
        card.metrics["ra"] = 10
        for group in card.groups:
            group.accuracy = group.accuracy / 10
    ranked = table(
        [rows["lbhr"], rows["pr"], wrecked, honest, rows["hidden-shift"], rows["original"]]
    )
    ranks = {row.entry.card.method.name: row.rank for row in ranked.standings}
    assert ranks == {
        "original": None,
        "honest": 1,
        "lbhr": 2,
        "pr": 2,
        "wrecked": 4,
        "hidden-shift": None,
    }


def test_ties_do_not_chain():
    rows = [Standing(None, True, score, 0.1) for score in (0, 0.08, 0.16, 0.5)]
    assign_ranks(rows)
    assert [(row.rank, row.tied) for row in rows] == [(1, True), (1, True), (3, False), (4, False)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c.update(schema_version=2), "schema version 2"),
        (lambda c: c.update(scorecards=[]), "scorecards"),
        (lambda c: c["scorecards"][0]["metrics"].update(fa="0"), "metrics.fa"),
        (lambda c: c["scorecards"][0]["metrics"].update(ra=float("nan")), "not valid JSON"),
        (lambda c: c["scorecards"][0].update(correct="AA=="), "one bit for each"),
        (lambda c: c["scorecards"].pop(0), "seeds do not count from 0"),
        (lambda c: c["submission"].update(source="--index-url=x y"), "not pinned"),
        (lambda c: c["submission"].update(summary="x" * 17 * 2**20), "the limit is 16 MiB"),
    ],
)
def test_a_bad_entry_is_named_and_never_dropped(change, cause):
    file = edited(change)
    shutil.copy(committed("pe"), file.parent)
    out = cli("leaderboard", "results", code=4)
    assert str(file) in out and cause in out


def test_a_duplicate_names_both_files():
    for name in "a.json", "b.json":
        shutil.copy(committed(), name)
    assert re.search(r"b\.json repeats seed 0 .*a\.json", cli("leaderboard", ".", code=4))


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (["metrics", "ra"], 99.99),
        (["metrics", "bsc"], 1.0),
        (["metrics", "probe"], 50.0),
        (["metrics", "rtr"], 0.0),
        (["groups", 0, "accuracy"], 1.0),
        (["confusion", 0, 0], 1),
        (["intervals", "ra"], [0.0, 100.0]),
        (["verdict"], "matches retraining"),
    ],
)
def test_an_edited_number_is_caught_without_a_run(keys, value):
    def change(content):
        place = content["scorecards"][1]
        for key in keys[:-1]:
            place = place[key]
        place[keys[-1]] = value

    assert "seed 1" in cli("verify", "--no-run", edited(change), code=1)


def test_verify_runs_again_and_an_edit_loses_the_mark():
    file = edited(lambda content: None, "pe")
    assert "self-reported" in cli("leaderboard", "results")
    assert "it holds" in cli("verify", "--record", file)
    assert "re-run" in cli("leaderboard", "results")
    edited(lambda content: content["scorecards"][0]["metrics"].update(mia_tpr=77.0), "pe")
    assert "self-reported" in cli("leaderboard", "results")
    assert "MIA TPR" in cli("verify", file, code=1)


def test_a_plain_scorecard_has_no_place_among_the_entries(lbhr):
    save_scorecard(lbhr, Path("results"))
    assert "not an entry" in cli("verify", "--no-run", "results", code=1)
    assert "lbhr" in cli("leaderboard", "results")


def test_an_entry_cannot_make_verify_run_a_file():
    write("trap.py", "open('ran', 'w')")
    for flags in ["--suite=trap.py:S"], ["--suite=digits", "--method=trap.py:M"]:
        cli("verify", edited(lambda c, flags=flags: c["submission"].update(flags=flags)), code=1)
    assert not Path("ran").exists()


@pytest.fixture
def odd_names():
    content = json.loads(committed().read_text())
    content["submission"].update(paper="javascript:alert(1)", summary=NAMES[0])
    for number, name in enumerate(NAMES):
        for card in content["scorecards"]:
            card["method"]["name"], card["suite"]["note"], card["command"] = (
                name,
                NAMES[0],
                NAMES[0],
            )
        write(f"odd/{number}.json", json.dumps(content))


def test_names_stay_text_in_each_format(odd_names):
    markdown, latex, sheet = (
        cli("leaderboard", "odd", f"--format={f}") for f in ("markdown", "latex", "csv")
    )
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1
    assert not re.search(r"(?<!\\)[<\[]", markdown)
    assert r"\input" not in latex and r"\textbackslash{}input\{x\}" in latex
    names = {row["Method"] for row in csv.DictReader(io.StringIO(sheet))}
    assert names == set(NAMES) - {"=1+1"} | {"'=1+1"}
    cli("leaderboard", "odd", "--format=site", "--output=a/b/site")
    assert {page.parent for page in Path().rglob("*.html")} == {Path("a/b/site")}


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1400,900"]
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*flags, f"user-data-dir={tmp_path / 'profile'}"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.browser
def test_the_site_sorts_filters_links_and_keeps_names_as_text(browser, odd_names):
    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])]"
        script += ".filter(e => e.offsetParent).map(e => e.textContent)"
        return browser.execute_script(script, selector)

    first = "section:first-of-type"
    browser.get(Path(cli("leaderboard", RESULTS, "--format=site").strip()).absolute().as_uri())
    for descending in False, True:
        browser.find_element("css selector", f"{first} th:nth-child(5) button").click()
        ra = [float(text.split()[0]) for text in texts(f"{first} .sortable td:nth-child(5)")]
        assert len(ra) > 20 and ra == sorted(ra, reverse=descending)
    browser.find_element("id", "filter").send_keys("TSBG")
    assert set(texts(f"{first} td.name")) == {"original", "retrain", "tsbgm", "tsbgrm"}
    browser.find_element("link text", "tsbgrm").click()
    assert texts("h1") == ["tsbgrm"] and "--method=tsbgrm" in texts("pre")[0]

    browser.get(
        Path(cli("leaderboard", "odd", "--format=site", "--output=other").strip())
        .absolute()
        .as_uri()
    )
    assert set(texts("td.name")) == set(NAMES)
    browser.find_element("link text", NAMES[0]).click()
    assert texts("h1") == [NAMES[0]] and texts("a") == ["Leaderboard"]
    assert not browser.find_elements("tag name", "script")
