"""Derive a scorecard's figures again from the counts and biases that it stores."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from unlearnbench.results import accuracy
from unlearnbench.results.attacks import read_attacks
from unlearnbench.results.head_bias import head_metrics
from unlearnbench.results.recovery import has_old_audits
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.verdict import with_verdict

MEASURED = {"accuracy", "original", "retrained"}


def same(stored: Any, derived: Any) -> bool:
    if isinstance(stored, dict) and isinstance(derived, dict):
        return stored.keys() == derived.keys() and all(
            same(v, derived[k]) for k, v in stored.items()
        )
    if isinstance(stored, float | int) and isinstance(derived, float | int):
        return math.isclose(stored, derived, rel_tol=1e-6, abs_tol=1e-6)
    return bool(stored == derived)


def old_readings(card: Scorecard) -> Iterator[tuple[str, Any, Any]]:
    """Check what does not depend on the old rules. The board judges such a scorecard again."""
    derived = read_attacks(card)
    yield "the list of audits", sorted(card.recovery), sorted(derived)
    for name, reading in derived.items():
        stored, now = (r.model_dump(include=MEASURED) for r in (card.recovery[name], reading))
        yield f"recovery.{name}", stored, now
    if card.conclusion.kind != "not-forgotten":
        recoverable = any(r.finding == "recoverable" for r in card.recovery.values())
        yield 'the verdict "hidden"', card.conclusion.kind == "hidden", recoverable


def derivations(card: Scorecard) -> Iterator[tuple[str, Any, Any]]:
    """Yield each figure's name, its stored value, and the value that the rest gives."""
    groups, cells = card.groups, np.array(card.cells(), int).reshape(-1, 3)
    true, predicted, sizes = cells.T
    totals, hits = (np.bincount(true, n, len(groups)) for n in (sizes, sizes * (true == predicted)))
    counts, forgotten = [g.count for g in groups], np.array([g.forgotten for g in groups])
    yield "the groups' sizes", counts, totals.tolist()
    if of_classes := card.suite.kind == "classes":
        yield "the forget set", card.suite.forget, [g.name for g in groups if g.forgotten]
    correct = accuracy.unpack(card.correct, sum(counts))
    right = np.split(correct, np.cumsum(counts)[:-1])
    yield "`correct`", [int(part.sum()) for part in right], hits.tolist()
    after, before = 100 * hits / counts, np.array([g.original for g in groups])
    for group, rate in zip(groups, after.tolist(), strict=True):
        yield f"the accuracy of {group.name}", group.accuracy, rate
        yield f"the shift of {group.name}", group.shift, rate - group.original
    masked = np.array([group.masked for group in groups])
    for whose, stored, rates in (
        ("metrics", card.metrics, after),
        ("references.original", card.references.original, before),
        ("references.masked", card.references.masked, masked),
    ):
        for name, value in accuracy.accuracy_metrics(rates, before, forgotten).items():
            yield f"{whose}.{name}", stored[name], float(value)
    # The original's bits are not stored, so the draws differ and RS's interval cannot be derived.
    for name, bounds in accuracy.intervals(correct, correct, counts, forgotten).items():
        slack = (bounds[1] - bounds[0]) / 4 + (1 if name.startswith("dp") else 100) / min(counts)
        near = name == "rs" or np.allclose(card.intervals.get(name, np.nan), bounds, 0, slack)
        yield (
            f"intervals.{name}",
            card.intervals.get(name),
            card.intervals.get(name) if near else bounds,
        )
    costs = card.timing.costs(card.metrics["feature_s"] or 0) if card.timing else {}
    head = head_metrics(card.head, forgotten) if of_classes else {}
    for name, figure in (head | costs).items():
        yield f"metrics.{name}", card.metrics[name], figure
    rows = accuracy.rows_of(cells, forgotten)
    yield "flow", card.flow, accuracy.flow(rows, [g.name for g in groups], forgotten)
    if has_old_audits(card):
        yield from old_readings(card)
        return
    derived = with_verdict(card)
    yield "the list of audits", sorted(card.recovery), sorted(derived.recovery)
    for name, reading in derived.recovery.items():
        yield f"recovery.{name}", card.recovery[name].model_dump(), reading.model_dump()
    for name in ("recovery",) if of_classes else ("leak", "leak_z", "gap"):
        yield f"metrics.{name}", card.metrics[name], derived.metrics[name]
    yield "the verdict", card.verdict, derived.verdict
    ours, theirs = (one.conclusion.model_dump(exclude={"advice"}) for one in (card, derived))
    yield "the conclusion", ours, theirs


def inconsistency(card: Scorecard) -> str | None:
    """Return a sentence on the first figure that does not follow from the rest."""
    try:
        for name, stored, derived in derivations(card):
            if not same(stored, derived):
                return f"{name} is {stored!r:.150}, but the rest of the file gives {derived!r:.150}"
    except KeyError as error:
        return f"it lacks {error}"
    except (ValueError, ArithmeticError) as error:
        return f"its figures cannot be derived: {error}"
    return None
