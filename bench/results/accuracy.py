"""Metrics of the groups' accuracies. Leading axes, such as a bootstrap's, are carried through."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
RESAMPLES, CHUNKS = 2000, 8
WITH_INTERVALS = ("fa", "ra", "rs", "dp", "dp_retained")


def accuracy_metrics(after: Array, before: Array, forgotten: Array) -> dict[str, Array]:
    """`after` and `before` are (..., groups), in percent; `forgotten` is a mask over groups."""
    kept = after[..., ~forgotten]
    shift = kept - before[..., ~forgotten]
    return {
        **({"fa": after[..., forgotten].mean(-1)} if forgotten.any() else {}),
        "ra": kept.mean(-1),
        "rs": np.abs(shift).mean(-1),
        "rs_gain": np.maximum(shift, 0).mean(-1),
        "rs_loss": np.maximum(-shift, 0).mean(-1),
        "worst_drop": np.maximum(-shift, 0).max(-1),
        "dp": np.ptp(after, axis=-1) / 100,
        "dp_retained": np.ptp(kept, axis=-1) / 100,
    }


def rs_beyond(after: Array, retrained: Sequence[Array], forgotten: Array) -> float | None:
    """Return RS with the retrained models' mean in the place of the original."""
    if not retrained:
        return None
    return float(accuracy_metrics(after, np.mean(retrained, 0), forgotten)["rs"])


def resample(correct: Array, counts: Sequence[int]) -> Array:
    """Return a paired bootstrap of several models' accuracies: (models, resamples, groups).

    `correct` is (models, images), with the images in order of group. Each group keeps its size.
    Images that the same models get right are interchangeable, so one multinomial draw over those
    patterns is the same as drawing the images themselves.
    """
    generator, groups = np.random.default_rng(0), []
    for part in np.split(correct, np.cumsum(counts)[:-1], axis=1):
        patterns, seen = np.unique(part, axis=1, return_counts=True)
        drawn = generator.multinomial(seen.sum(), seen / seen.sum(), RESAMPLES)
        groups.append(100 * (patterns.astype(float) @ drawn.T) / seen.sum())
    return np.stack(groups, axis=-1)


def interval(draws: Array) -> list[float]:
    """Return the central 95% of the draws."""
    return [float(bound) for bound in np.percentile(draws, [2.5, 97.5])]


def intervals(
    correct: Array, original: Array, counts: Sequence[int], forgotten: Array
) -> dict[str, list[float]]:
    after, before = resample(np.stack([correct, original]), counts)
    # With very many groups, the metrics' temporaries for all resamples at once take gigabytes.
    pairs = zip(np.array_split(after, CHUNKS), np.array_split(before, CHUNKS), strict=True)
    draws = [accuracy_metrics(*pair, forgotten) for pair in pairs]
    names = (name for name in WITH_INTERVALS if name in draws[0])
    return {name: interval(np.concatenate([part[name] for part in draws])) for name in names}


def rows_of(cells: Array, chosen: Array) -> dict[int, Array]:
    """Return the chosen rows of a confusion matrix, from its [true, predicted, count] cells."""
    rows = {true: np.zeros(len(chosen), int) for true in np.flatnonzero(chosen).tolist()}
    for true, predicted, count in cells[chosen[cells[:, 0]]].tolist():
        rows[true][predicted] += count
    return rows


def flow(
    confusion: Array | Mapping[int, Array], names: Sequence[str], forgotten: Array
) -> dict[str, dict[str, float]]:
    """Return where each forgotten group's images go, in percent, with the largest share first."""
    return {
        names[true]: {
            names[to]: float(100 * confusion[true][to] / confusion[true].sum())
            for to in np.argsort(-confusion[true], kind="stable")
            if confusion[true][to]
        }
        for true in np.flatnonzero(forgotten).tolist()
    }


def pack(correct: Array) -> str:
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


def unpack(text: str, count: int) -> Array:
    return np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8), count=count).astype(bool)
