"""An attacker who has a few images of each forgotten class takes the nearest class mean."""

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.statistics import class_means, mean_accuracy
from unlearnbench.results.metrics import declared

DRAWS = 64


def prototypes(
    features: Tensor, labels: Tensor, new: Tensor, forgotten: Tensor, shots: int
) -> Tensor:
    """Guess the nearest class mean by cosine, knowing `shots` images of each forgotten class.

    Returns (draws, images), since much depends on which images the attacker has.
    """
    retained, lost = (~forgotten).nonzero()[:, 0], forgotten.nonzero()[:, 0]
    centre = features[~forgotten[labels]].mean(0)
    features, new = F.normalize(features - centre), F.normalize(new - centre)
    means = F.normalize(class_means(features, labels, len(forgotten))[retained])
    nearness, nearest = (new @ means.T).max(1)
    generator, drawn = torch.Generator().manual_seed(0), []
    for label in lost:
        own = features[labels == label]
        picks = torch.rand(DRAWS, len(own), generator=generator).argsort(1)[:, :shots]
        drawn.append(F.normalize(own[picks].mean(1)))
    rivals = [(new @ draw.T).max(1) for draw in torch.stack(drawn, 1)]
    return torch.stack([torch.where(r > nearness, lost[i], retained[nearest]) for r, i in rivals])


class Prototypes:
    metrics, reads = declared("one_shot", "five_shot"), ("encoder",)

    def __call__(self, seen: AuditInputs) -> Readings:
        known, new = seen.model.predictions.attack, seen.model.predictions.forgotten
        forgotten = seen.task.forgotten

        def recovered(shots: int) -> float | Missing:
            if known.labels.bincount()[forgotten].min() < shots:
                return Missing(f"a forgotten class has fewer than {shots} attack images")
            guesses = prototypes(known.features, known.labels, new.features, forgotten, shots)
            return mean_accuracy(guesses, new.labels)

        return {"one_shot": recovered(1), "five_shot": recovered(5)}
