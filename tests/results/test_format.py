"""The stored format, and files from earlier versions of it."""

import json
import os
from pathlib import Path

import jsonschema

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
