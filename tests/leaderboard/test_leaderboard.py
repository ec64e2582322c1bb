import json
import re
import shutil
from pathlib import Path

import pytest
from support import RESULTS, ROOT, cli, committed, write

from unlearnbench.jobs.method_params import defaults
from unlearnbench.leaderboard.readme import rendered
from unlearnbench.results.store import save_scorecard
from unlearnbench.suites import PARAMS
from unlearnbench.system.files import read_toml
from unlearnbench.system.imports import METHODS, is_built_in, registered

# docs/methods.md says so too.
UNSUBMITTED = {"cifar10": {"retrain-adam", "cmf", "cola", "sfron", "hot-sgd", "scratch"}}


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
        controls = {"funnel", "equalised-means", "leace-inside", "retrain-adam"}
        inapplicable = {"amun", "msg"}
        if suite == "celeba":
            inapplicable |= {"retrain", "cmf", "cola", "scratch", *controls}
        expected = names - inapplicable - UNSUBMITTED.get(suite, set())
        assert expected <= set(seeds)
        assert min(seeds[name] for name in expected) >= 3
    papers = {"pe", "pr", "rv", "biasshift", "sf", "lbhr", "tsbgm", "tsbgrm"}
    for suite in "cifar100", "tiny-imagenet", "celeba-resnet":
        rows = next(t for t in board if t.protocol.name == suite).standings
        assert papers | {"original", "retrain", "excise"} <= {
            r.entry.card.method.name for r in rows
        }
    rows = next(t for t in board if t.protocol.name == "cifar10-samples").standings
    assert [len(row.entry.cards) for row in rows] == [3] * 16


def test_the_committed_results_have_todays_settings(board):
    for card in (row.entry.card for one in board for row in one.standings):
        suite, method = card.suite, card.method
        now = defaults(read_toml(PARAMS), suite.name, suite.train, method.name) | method.explicit
        assert method.params == method.params | now, f"submit {method.name} on {suite.name} again"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c.update(schema_version=99), "schema version 99"),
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
