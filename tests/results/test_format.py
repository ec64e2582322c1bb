"""The stored format, and files from earlier versions of it."""

import json
import os
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
from support import UNTIMED, check, python, write

from unlearnbench import evaluate
from unlearnbench.errors import BenchError
from unlearnbench.leaderboard.entries import load_entries
from unlearnbench.results.store import SCHEMA, load_scorecards, save_scorecard, schema


def test_the_scorecard_is_valid_and_names_no_folder(lbhr):
    saved = save_scorecard(lbhr, Path("cards"))
    assert json.loads(SCHEMA.read_text()) == schema()
    jsonschema.validate(json.loads(saved.read_text()), schema())
    assert load_scorecards(saved) == [lbhr]
    assert not any(
        folder in saved.read_text()
        for folder in (str(Path.home()), os.environ["UNLEARNBENCH_CACHE"])
    )


OLD = Path(__file__).with_name("version-1")
OLD_FILES = sorted(OLD.rglob("*.json"))


def holds(new, old):
    """Whether `new` has all that `old` has."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items() if key != "schema_version")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("file", OLD_FILES, ids=lambda file: file.name)
def test_a_version_1_file_opens_whole_and_can_be_saved_again(file):
    stored, cards = json.loads(file.read_text()), load_scorecards(file)
    assert stored["schema_version"] == 1
    assert holds([card.model_dump() for card in cards], stored.get("scorecards", [stored]))
    assert {card.conclusion.kind for card in cards} == {"hidden"}
    saved = save_scorecard(cards[0], Path("cards"))
    jsonschema.validate(json.loads(saved.read_text()), schema())
    assert load_scorecards(saved) == cards[:1]


GROWN = """
from unlearnbench.results import metrics
metrics.METRICS["lira"] = metrics.Metric("LiRA", "percent", "lower", "a new attack")

from unlearnbench.results import scorecard
class Grown(scorecard.ProtocolRecord):
    augmentation: str = "none"
scorecard.Scorecard.model_fields["suite"].annotation = Grown
scorecard.Scorecard.model_rebuild(force=True)

import sys, unlearnbench
for file in sys.argv[1:]:
    for card in unlearnbench.load_scorecards(file):
        assert (card.metrics["lira"], card.missing["lira"]) == (None, "not measured")
        other = card.suite.model_copy(update={"augmentation": "flips"})
        assert card.suite.augmentation == "none" and other.id != card.suite.id
        print(card.suite.id)
"""


def test_with_one_more_metric_and_protocol_field_old_files_keep_their_ids():
    ids = python("-c", GROWN, *OLD_FILES).split()
    assert Counter(ids) == {"e91fdf5d": 6, "7fd39803": 1}


def test_a_version_1_entry_keeps_its_place_and_its_mark():
    (entry,) = load_entries([OLD / "results"])
    assert entry.rerun
    assert entry.place == Path("digits-e91fdf5d/pe.json")


def test_a_version_1_baseline_and_thresholds_file_still_gate():
    write("pyproject.toml", "[tool.unlearnbench]\nparams.digits.lbhr.strength = 0")
    old = {"baseline": OLD / "baseline.json", "thresholds": OLD / "thresholds.toml"}
    assert "BSC is" in check(evaluate("lbhr", "digits", **old), "regression").message
    unchanged = evaluate("pe", "digits", baseline=old["baseline"], thresholds=UNTIMED)
    assert check(unchanged, "regression").status == "pass"


def test_what_a_version_1_run_was_held_to_is_still_required():
    (card,) = load_scorecards(*OLD.glob("scorecards/digits-*"))
    assert (card.required, card.full_audits) == (["recovery"], True)


@pytest.mark.parametrize("key", ["verdict", "metrics", "checks", "groups"])
def test_a_damaged_version_1_file_is_named(key):
    content = json.loads(next(OLD.glob("scorecards/digits-*")).read_text())
    for damaged in content | {key: 7}, {k: v for k, v in content.items() if k != key}:
        with pytest.raises(BenchError, match=r"card\.json"):
            load_scorecards(write("card.json", json.dumps(damaged)))
