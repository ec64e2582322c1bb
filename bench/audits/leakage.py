"""Does the model still tell the forgotten images from images that it never saw?

An image's score is the margin of its label, less what the retrained models' margins predict. That
removes how easy the image is, and leaves what training on it added.
"""

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.membership import auc, confidence, true_positives
from unlearnbench.errors import MethodError
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel
from unlearnbench.models.optim import AdamW, anneal, descend
from unlearnbench.results.fields import SAMPLES
from unlearnbench.results.metrics import declared
from unlearnbench.results.sample_metrics import MEASURED
from unlearnbench.system import cache
from unlearnbench.system.hashing import code_digest, digest
from unlearnbench.tasks.samples import Coins
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import Split

MOST = 2000  # images of each kind that are scored, where coins do not fix their number
STEPS, BATCH = 30, 128
STEP_SIZE = 0.02  # of the fine-tuning, as a share of each tensor's root mean square


class Candidates(NamedTuple):
    """The images that the tests rank. The other fields have a value for each."""

    images: Tensor
    forgotten: Tensor
    units: Tensor  # images of one unit share a coin, and count once
    mislabelled: Tensor


def some(index: Tensor) -> Tensor:
    """Images are in the order of their hashes, so the first ones are a fair sample."""
    return index[:MOST]


def candidates_of(task: Task, seed: int) -> Candidates:
    if isinstance(coins := task.forget, Coins):
        return Candidates(coins.pool, coins.heads(seed), coins.units, coins.mislabelled)
    lost = some(task.forget.forgotten(task.images, seed).nonzero()[:, 0])
    alike = torch.isin(task.images.labels[task.scored], task.images.labels[lost])
    images = torch.cat([lost, some(task.scored[alike])])
    places = torch.arange(len(images))
    return Candidates(images, places < len(lost), places, places < 0)


class Scores(NamedTuple):
    margins: Tensor
    correct: Tensor


@torch.no_grad()
def scores_of(model: Classifier, batches: Iterable[tuple[Tensor, Tensor]]) -> Scores:
    outputs = ((model.eval()(x).cpu(), y.cpu()) for x, y in batches)
    pairs = [(confidence(logits, y), logits.argmax(1) == y) for logits, y in outputs]
    return Scores(*map(torch.cat, zip(*pairs, strict=True)))


def reference_margins(task: Task, network: LazyModel, index: Tensor) -> Tensor:
    def compute() -> list[float]:
        parts = index.split(task.batch_size)
        batches = ((task.images.take(part), task.images.labels[part]) for part in parts)
        return scores_of(network.model, batches).margins.tolist()

    key = digest(code_digest([Leakage]), task.key, network.key, index.tolist())
    return torch.tensor(cache.fact(key, compute), dtype=torch.float64)


def calibration(seen: AuditInputs, index: Tensor, own: Tensor) -> Tensor | None:
    """Return the references' mean margin. A reference is never calibrated by itself."""
    models = seen.task.models
    if not seen.retrained or models.retrained is None:
        return None
    found = [
        reference_margins(seen.task, models.retrained(n), index) for n in models.reference_seeds
    ]
    found.sort(key=lambda other: -float((other - own).abs().max()))
    return torch.stack(found[: len(seen.retrained)]).mean(0)


def residuals(scores: Tensor, expected: Tensor | None) -> Tensor:
    """Regress `expected` out. This does not look at which images were forgotten."""
    scores = scores - scores.mean()
    if expected is None or not (expected := expected - expected.mean()).any():
        return scores
    return scores - expected * (expected @ scores) / (expected @ expected)


def by_unit(values: Tensor, units: Tensor) -> Tensor:
    numbers = units.unique(return_inverse=True)[1]
    means: Tensor = numbers.bincount(values.double()) / numbers.bincount()
    return means


def rank_error(forgotten: int, others: int) -> float:
    """Return the standard deviation of the AUC over all ways to choose the forgotten ones."""
    return math.sqrt((forgotten + others + 1) / (12 * forgotten * others))


def rank_readings(
    name: str,
    plain: Tensor,
    tuned: Tensor,
    expected: Tensor | None,
    forgotten: Tensor,
    units: Tensor,
) -> dict[str, float]:
    inside = by_unit(forgotten, units) > 0
    plain, tuned = (by_unit(residuals(scores, expected), units) for scores in (plain, tuned))
    tests = {"auc": plain, "auc_tuned": tuned, "auc_spread": (plain - plain.median()).abs()}
    return {
        **{
            f"{name}_{test}": auc(scores[inside], scores[~inside]) for test, scores in tests.items()
        },
        f"{name}_error": rank_error(int(inside.sum()), int((~inside).sum())),
        f"{name}_tpr": true_positives(plain[inside], plain[~inside]),
    }


def fine_tune(model: Classifier, retain: Split) -> None:
    """Train briefly on the retain set, which brings back images that were only pushed down.

    Each tensor's rate follows its size, so that scaling the weights does not blunt it.
    """
    groups = [
        {"params": [p], "lr": STEP_SIZE * max(float(p.detach().square().mean().sqrt()), 1e-8)}
        for p in model.train().requires_grad_(True).parameters()
    ]
    optimizer = AdamW(groups, weight_decay=0, fused=True)
    batches = islice(retain.cycle(BATCH if len(retain) > 4 * BATCH else BATCH // 4), STEPS)
    losses = (F.cross_entropy(model(x), y) for x, y in batches)
    descend(optimizer, losses, schedule=anneal(optimizer, STEPS))


def taken_for_unseen(forgotten: Tensor, retained: Tensor, unseen: Tensor) -> float:
    """Return the percent of `forgotten` below the threshold that best parts the other two."""
    thresholds = torch.cat([retained, unseen])
    below = [
        torch.searchsorted(part.sort().values, thresholds) / len(part)
        for part in (unseen, retained)
    ]
    return float(100 * (forgotten < thresholds[(below[0] - below[1]).argmax()]).double().mean())


class Leakage:
    metrics, kinds = MEASURED | declared("fa"), SAMPLES

    def __call__(self, seen: AuditInputs) -> Readings:
        task, found = seen.task, candidates_of(seen.task, seen.seed)
        kept = task.forget.retained(task.images)[task.fit]

        def scores(model: Classifier, index: Tensor) -> Scores:
            return scores_of(model, seen.split(index).batches(task.batch_size, shuffle=False))

        with seen.model.borrow() as model:
            plain, correct = scores(model, found.images)
            retained, unseen = (scores(model, some(i)) for i in (task.fit[kept], task.scored))
            fine_tune(model, seen.split(task.fit)[kept])
            tuned = scores(model, found.images).margins
        if not tuned.isfinite().all():
            raise MethodError(
                "fine-tuning the model gives NaN or infinity, so it cannot be audited"
            )
        expected = calibration(seen, found.images, plain)
        lost = found.forgotten & ~found.mislabelled
        readings: dict[str, float | Missing] = {
            **dict.fromkeys(MEASURED, Missing("no image was given a wrong label")),
            "fa": float(100 * correct[lost].double().mean()),
            "train_accuracy": float(100 * retained.correct.double().mean()),
            "mia_efficacy": taken_for_unseen(plain[lost], retained.margins, unseen.margins),
            "retained_auc": auc(retained.margins, unseen.margins),
        }
        for name, part in ("leak", ~found.mislabelled), ("canary", found.mislabelled):
            if part.any():
                usual = None if expected is None else expected[part]
                sides = found.forgotten[part], found.units[part]
                readings |= rank_readings(name, plain[part], tuned[part], usual, *sides)
        return readings
