"""The gate as people run it, each time in a process of its own."""

import json
import os
import shutil
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

from support import ROOT, cli, flat, install, python, results, shell, start_repository, write

from unlearnbench import load_scorecards


def gate(*words, **how):
    return python("-m", "pytest", ROOT / "suites", "-p", "no:cacheprovider", *words, **how)


def test_the_plain_gate_is_green_partial_and_timed(lbhr):
    out = gate("--method=lbhr", "--benchmark-json=times.json", "--junitxml=junit.xml")
    table = out[out.index("= unlearnbench =") :]
    assert max(map(len, table.splitlines())) <= 100
    assert (
        "GREEN (partial: cifar10 and celeba skipped): outputs suppressed; nothing regressed"
        in flat(table)
    )
    assert "unlearnbench data download cifar10" in flat(table)
    assert "recoverable" in table
    (card,), (timed,) = (
        load_scorecards("scorecards"),
        json.loads(Path("times.json").read_text())["benchmarks"],
    )
    assert results(card) == results(lbhr)
    assert abs(timed["stats"]["min"] - card.metrics["time_s"]) < 1e-9
    assert len(ET.parse("junit.xml").findall(".//testcase")) == len(card.checks) + 1


def test_in_ci_missing_data_fails():
    out = gate("--method=lbhr", env=os.environ | {"CI": "true"}, code=4)
    assert "CI is set" in out and "Traceback" not in out


def test_under_xdist_on_a_cold_cache_a_broken_method_breaks_only_itself(lbhr, cold_cache):
    write("broken.py", "raise ImportError('no such thing')")
    out = cli("run", "--suite=digits", "--method=broken.py:Method,pr,lbhr", "-n2", code=1)
    cards = {card.method.name: card for card in load_scorecards("scorecards")}
    assert "no such thing" in out and "1 failed" in out
    assert set(cards) == {"pr", "lbhr"}
    assert results(cards["lbhr"]) == results(lbhr)
    assert cards["lbhr"].metrics["time_s"] > 0


def test_a_run_that_scores_nothing_is_red(lbhr):
    source = "import unlearnbench as ub\nclass M:\n"
    source += " def unlearn(self, m, r): raise ub.NotApplicable('no way')"
    write("never.py", source)
    out = cli("run", "--suite=digits", "--method=never.py:M", code=1)
    assert "no way" in out and "nothing was scored" in out


def test_a_grid_with_seeds_and_deselected_checks_is_partial(lbhr):
    out = cli(
        "run",
        "--suite=digits",
        "--method=biasshift",
        "--param",
        "beta=30,40",
        "--seeds=2",
        "-k",
        "forgets",
    )
    left_out = 4 * (len(lbhr.checks) - 1)
    assert f"GREEN (partial: {left_out} checks not run)" in out and "sd, 2 seeds" in out
    runs = {(card.method.explicit["beta"], card.seed) for card in load_scorecards("scorecards")}
    assert runs == {(30, 0), (30, 1), (40, 0), (40, 1)}


def test_another_projects_pytest_is_untouched():
    write("conftest.py", "def pytest_addoption(parser): parser.addoption('--method')")
    write("test_theirs.py", "import sys\ndef test(): assert 'unlearnbench' not in sys.modules")
    assert "1 passed" in python("-m", "pytest", "--method=theirs")


def test_installed_from_a_git_url_it_gates_in_an_empty_folder(lbhr, tmp_path):
    for name in "bench", "methods", "suites", "leaderboard":
        shutil.copytree(
            ROOT / name, Path("source", name), ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, "source")
    start_repository("source")
    install(f"git+{(tmp_path / 'source').as_uri()}", "site")
    assert {p.name.partition("-")[0] for p in Path("site").iterdir()} == {"bin", "unlearnbench"}
    (empty := tmp_path / "empty").mkdir()
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    out = shell(
        sys.executable,
        tmp_path / "site/bin/unlearnbench",
        "run",
        "--method=lbhr",
        cwd=empty,
        env=env,
    )
    assert "nothing regressed" in flat(out)
    shipped = {file.name for file in (ROOT / "suites/weights").iterdir()}
    assert {file.name for file in Path("site/unlearnbench/suites/weights").iterdir()} == shipped
