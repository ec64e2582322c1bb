"""Hiding is caught and retraining passes, on real runs."""

import pytest
from support import failed

from unlearnbench.api import evaluate


@pytest.mark.parametrize("name", ["biasshift", "hidden-shift", "pe", "lbhr", "tsbgrm"])
def test_hiding_fails_recovery(name):
    card = evaluate(name, "digits", require="recovery")
    assert "recovery" in failed(card)
    assert card.verdict.startswith("hidden")


def test_a_fresh_retrained_model_passes_recovery():
    card = evaluate("retrain", "digits", seed=7, require="recovery")
    assert card.passed
    assert card.verdict == "matches retraining"
