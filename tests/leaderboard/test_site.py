"""The board's formats and its site."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import RESULTS, cli, committed, write

NAMES = [
    "<script>alert(1)</script>",
    "a|b",
    "=1+1",
    r"\input{x}",
    "../../up",
    "[x](javascript:alert(1))",
]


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
