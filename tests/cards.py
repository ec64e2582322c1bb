"""Made-up scorecards, for exact tests that train nothing."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from unlearnbench import Scorecard
from unlearnbench.jobs.judging import gate_for_saved
from unlearnbench.jobs.options import Options
from unlearnbench.results import accuracy
from unlearnbench.results.store import save_baseline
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
    kind="classes",
    **fields,
):
    """Return a consistent scorecard. For the kind "classes", the first one is forgotten.

    `after`, `before` and `masked` are the groups' accuracies, and `count` their sizes. `retrained`
    are the references' metrics. `metrics` and `fields` are laid over the result.
    """
    after = np.array(after, float)
    before, counts = (np.broadcast_to(value, after.shape) for value in (before, count))
    lost = (np.arange(len(after)) == 0) & (kind == "classes")
    names = [f"class{n}" for n in range(len(after))]
    masked = np.where(lost, 0, before) if masked is None else np.array(masked)
    right = np.rint(after * counts / 100).astype(int)
    after = 100 * right / counts
    confusion = np.diag(right)
    confusion[np.arange(len(after)), [1, *[-1] * (len(after) - 2), 1]] += counts - right
    correct = np.concatenate([np.arange(n) < k for n, k in zip(counts, right, strict=True)])

    def figures(rates):
        found = {"fa": rates[0]} | accuracy.accuracy_metrics(rates, before, lost)
        return {name: float(value) for name, value in found.items()}

    rows = zip(names, *(v.tolist() for v in (lost, counts, after, before, masked)), strict=True)
    protocol = {"name": "made-up", "version": 1, "data": "d", "note": None, "model": "net"}
    protocol |= {"model_digest": "m", "recipe": None, "train": "all", "fit": "fit", "split": "test"}
    content = {
        "suite": protocol | {"forget": names[:1], "kind": kind},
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


def weights(mark, file=None):
    return {"sha256": f"{mark:064x}", "file": file}


def timing(seconds, epoch=0.01, **fields):
    usual = {"reached_encoder": False, "network_epoch_s": None, "retraining_s": None}
    return usual | {"rounds": [seconds], "head_epoch_s": epoch, "beside_other_jobs": False} | fields


def judged(card, limits="", baseline=(), **options):
    """Return the scorecard as the gate judges it, with these lines of TOML as the user's limits."""
    with TemporaryDirectory() as folder:
        (file := Path(folder, "limits.toml")).write_text(limits)
        if baseline:
            save_baseline(baseline, options.setdefault("baseline", Path(folder, "baseline.json")))
        return gate_for_saved(Options(thresholds=file, **options), [card]).judge(card)
