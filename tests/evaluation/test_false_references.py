"""A reference that would let any model pass is refused."""

from pathlib import Path

import pytest
import torch
from projects import Net, drawn, fitted, scaled, suite_of

from unlearnbench import BenchError, evaluate
from unlearnbench.evaluation.references import Checkpoint


@pytest.fixture(scope="module")
def weights():
    images, labels = drawn()
    kept, found = labels > 0, {}
    for seed, (name, rows) in enumerate(
        {"before": labels >= 0, "twin": labels >= 0, "retrained": kept}.items()
    ):
        torch.manual_seed(seed)
        found[name] = fitted(Net(), scaled(images[rows]), labels[rows]).state_dict()
    for name in "before", "retrained":
        shifted = found[name]["fc.bias"] - torch.tensor([50, 0, 0, 0])
        found[f"{name}-shifted"] = found[name] | {"fc.bias": shifted}
    return found


def score(weights, after, reference):
    for name in after, reference:
        torch.save(weights[name], f"{name}.pt")
    torch.save(weights[after], "after.pt")
    suite = suite_of(weights["before"], retrained=f"{reference}.pt")
    return evaluate(Checkpoint.at(Path("after.pt"), None), suite)


@pytest.mark.parametrize(
    ("after", "reference", "cause"),
    [
        ("retrained", "retrained", "compared with itself"),
        ("retrained-shifted", "retrained", "compared with itself"),
        ("retrained", "before-shifted", "it is the original, edited"),
        ("before-shifted", "twin", "still gets 100% of ant right"),
    ],
)
def test_a_false_reference_is_refused(weights, after, reference, cause):
    with pytest.raises(BenchError, match=cause):
        score(weights, after, reference)


def test_a_true_reference_is_used(weights):
    card = score(weights, "before-shifted", "retrained")
    assert (card.metrics["encoder_kept"], card.references.retrained[0]["encoder_kept"]) == (1, 0)
