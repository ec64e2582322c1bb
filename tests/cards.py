"""Made-up scorecards, for exact tests that train nothing."""

import numpy as np

from unlearnbench import Scorecard
from unlearnbench.results import accuracy
from unlearnbench.results.verdict import with_verdict


def make_card(
    after=(0, 90, 90, 90),
    before=90,
    count=1000,
    *,
    masked=None,
    name="mine",
    seed=0,
    retrained=(),
    metrics=None,
    **fields,
):
    """Return a consistent scorecard in which the first class is forgotten.

    `after`, `before` and `masked` are the groups' accuracies, and `count` their sizes. `retrained`
    are the references' metrics. `metrics` and `fields` are laid over the result.
    """
    after = np.array(after, float)
    before, counts = (np.broadcast_to(value, after.shape) for value in (before, count))
    lost, names = np.arange(len(after)) == 0, [f"class{n}" for n in range(len(after))]
    masked = np.where(lost, 0, before) if masked is None else np.array(masked)
    right = np.rint(after * counts / 100).astype(int)
    after = 100 * right / counts
    confusion = np.diag(right)
    confusion[np.arange(len(after)), [1, *[-1] * (len(after) - 2), 1]] += counts - right
    correct = np.concatenate([np.arange(n) < k for n, k in zip(counts, right, strict=True)])

    def figures(rates):
        return {k: float(v) for k, v in accuracy.accuracy_metrics(rates, before, lost).items()}

    rows = zip(names, *(v.tolist() for v in (lost, counts, after, before, masked)), strict=True)
    protocol = {"name": "made-up", "version": 1, "data": "d", "note": None, "model": "net"}
    protocol |= {"model_digest": "m", "recipe": None, "train": "all", "fit": "fit", "split": "test"}
    content = {
        "suite": protocol | {"forget": names[:1]},
        "method": {"name": name, "role": "method", "params": {}, "explicit": {}, "code": "c"},
        "seed": seed,
        "verdict": "",
        "conclusion": {"kind": "cannot-tell"},
        "metrics": figures(after) | (metrics or {}),
        "missing": {},
        "intervals": {},
        "groups": [
            {
                "name": n,
                "forgotten": f,
                "count": c,
                "accuracy": a,
                "original": b,
                "masked": m,
                "shift": a - b,
            }
            for n, f, c, a, b, m in rows
        ],
        "flow": accuracy.flow(confusion, names, lost),
        "confusion": confusion.tolist(),
        "correct": accuracy.pack(correct),
        "head": dict.fromkeys(["bias", "original_bias", "effective_bias", "row_length"])
        | {"logit_spread": 1.0},
        "recovery": {},
        "references": {
            "original": figures(before),
            "masked": figures(masked),
            "retrained": list(retrained),
        },
        "timing": None,
        "checks": [],
        "environment": {"device": "cpu", "hardware": "h", "precision": "float32", "versions": {}},
        "command": "",
    }
    return with_verdict(Scorecard.model_validate(content | fields))
