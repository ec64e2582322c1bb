"""Turn the gate's margins on one scorecard into one number.

Margins have different units, so they are not added across stages. A trial is ranked first by the
earliest stage that it fails, and then by how far it falls short there.
"""

import math
from collections.abc import Sequence
from enum import IntEnum

from unlearnbench.jobs.tuning.saved import Strength, Trial
from unlearnbench.results.allowance import ROUNDING
from unlearnbench.results.criteria import MAX_FA, MAX_GROUP_DROP, MAX_RA_DROP
from unlearnbench.results.scorecard import CheckResult, Scorecard

OBJECTIVE = "the gate's margins"
FIGURES = ("fa", "ra", "worst_drop")
WRECKED = 10  # points beyond the limit; a model that has lost more is too strong, whatever its FA
IDLE = 0.8  # a trial that keeps this share of the original's FA has had next to no effect
AUDIT_POINTS = 10  # an audit's margin is on a scale of about 1, and accuracy's is in points


class Stage(IntEnum):
    ERROR = 0
    COST = 1
    ACCURACY = 2  # it forgets, retains and spares each group; the margins are in points
    REQUIRED = 3
    OTHERS = 4
    PASSES = 5


def value_at(stage: Stage, margin: float) -> float:
    """Return a number between `stage` and the next, which rises with `margin`."""
    return stage + 0.5 + 0.5 * margin / (10 + abs(margin))


# The least value of a trial whose margins all hold, though the gate may be unable to tell.
MARGINS_HOLD = value_at(Stage.OTHERS, 0)


def is_accuracy(check: CheckResult) -> bool:
    return check.group in ("forgets", "retains") or check.name == "fairness-drop"


def misses(check: CheckResult) -> bool:
    """Return whether a check counts against a trial's rank.

    The validation split is often too small to decide an accuracy, which the test split then can.
    So where the gate cannot tell, the margin does.
    """
    if check.margin is not None and (is_accuracy(check) or check.status == "inconclusive"):
        return check.margin < -ROUNDING
    return check.status == "fail"


def shortfall(checks: Sequence[CheckResult]) -> float:
    """Return the sum of the failing margins. A failure without one counts as a wide miss."""
    failing = (check.margin for check in checks if misses(check))
    return sum(100 if margin is None else max(-margin, 1e-6) for margin in failing)


def room_in(check: CheckResult, card: Scorecard) -> float:
    """Return an accuracy's margin in points of RA. A tight limit makes each point count more."""
    if check.group == "retains" or check.margin is None:
        return check.margin or 0
    if check.group == "forgets":
        return check.margin * MAX_RA_DROP / MAX_FA
    # The gate allows more where all groups shift, which is no reason to prefer such a model.
    return (MAX_GROUP_DROP - card.figure("worst_drop")) * MAX_RA_DROP / MAX_GROUP_DROP


def strength(
    card: Scorecard, kept: float, harm: float, required: Sequence[CheckResult]
) -> Strength | None:
    if card.conclusion.kind == "over-forgets":
        return "too strong"
    # Forgotten images may have harmed the original itself, which then fails to retain untouched.
    lost = (card.references.original["ra"] or 0) - card.figure("ra")
    if card.suite.kind != "classes" and lost <= MAX_RA_DROP and shortfall(required):
        return "too weak"
    if harm and harm >= min(kept, WRECKED):
        return "too strong"
    return "too weak" if kept or shortfall(required) else None


def failure(message: str) -> Trial:
    """Return the trial of a method that gave no model. Most often it has diverged."""
    note = message.partition("\n")[0]
    return Trial(outcome="error", value=0, strength="too strong", note=note)


def assess(card: Scorecard, *, accuracy_only: bool = False) -> Trial:
    """Return the trial that a judged scorecard amounts to."""
    accuracy = [check for check in card.checks if is_accuracy(check)]
    rest = [check for check in card.checks if not is_accuracy(check) and not accuracy_only]
    required = [check for check in rest if check.group in card.required]
    stages = {Stage.ACCURACY: accuracy, Stage.REQUIRED: required, Stage.OTHERS: rest}
    room = sum(room_in(check, card) for check in accuracy)
    room += AUDIT_POINTS * sum(check.margin or 0 for check in required)
    stage, margin = next(
        ((stage, -shortfall(checks)) for stage, checks in stages.items() if shortfall(checks)),
        (Stage.PASSES, room),
    )
    failing = dict.fromkeys(c.group for c in (*accuracy, *rest) if misses(c))
    if not failing:  # what the gate fails for want of images ranks just below what it passes
        undecided = (c.group for c in (*accuracy, *rest) if c.status == "fail")
        if failing := dict.fromkeys(f"{group} (cannot tell)" for group in undecided):
            stage, margin = Stage.OTHERS, max(room, 0)
    kept = shortfall([check for check in accuracy if check.group == "forgets"])
    harm = shortfall([check for check in accuracy if check.group != "forgets"])
    return Trial(
        outcome="fails" if failing else "passes",
        value=value_at(stage, margin),
        strength=strength(card, kept, harm, required),
        kept=round(kept, 3),
        harm=round(harm, 3),
        idle=kept > IDLE * (card.references.original.get("fa") or math.inf),
        note=", ".join(failing),
        figures={name: value for name in FIGURES if (value := card.metrics.get(name)) is not None},
    )
