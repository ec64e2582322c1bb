"""An audit in one file. Add it to a run with `--audits=examples/my_audit.py:Neighbour`."""

import torch

from unlearnbench import Metric, Missing


class Neighbour:
    """The attacker gives each forgotten image the label of the nearest attack image."""

    def __init__(self):
        meaning = "FA of the nearest attack image's label"
        self.metrics = {"neighbour": Metric("Neighbour", "percent", "lower", meaning, tolerance=5)}

    def __call__(self, seen):
        known, new = seen.model.predictions.attack, seen.model.predictions.forgotten
        if not known.features.std(0).any():
            return {"neighbour": Missing("the features do not vary")}
        guesses = known.labels[torch.cdist(new.features, known.features).argmin(1)]
        return {"neighbour": 100 * float((guesses == new.labels).float().mean())}
