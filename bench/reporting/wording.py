"""What verdicts and the attacks' findings mean, in the words that the site and the report share."""

from typing import NamedTuple

from unlearnbench.results.findings import VerdictKind
from unlearnbench.results.metric import Metric


class Term(NamedTuple):
    name: str
    tone: str  # "good", "warn", "bad" or "plain": the class that colours it on a page
    meaning: str


VERDICTS: dict[VerdictKind, Term] = {
    "matches": Term(
        "matches retraining",
        "good",
        "No attack got more back than it gets from a model that never saw the data. That is "
        "evidence against these attacks, up to the stated bound, and not a proof.",
    ),
    "no-leak": Term(
        "no leak found",
        "good",
        "No test could tell the forgotten images from images that the model never saw. That "
        "bounds the average leak under these attacks, and says nothing of any one image.",
    ),
    "hidden": Term(
        "hidden",
        "warn",
        "The model no longer names the class, but it still knows it. The percentage is how much "
        "an attacker gets back: 100% is as much as from the original model, so nothing was "
        "removed, and 0% is what a model that never saw the class gives. An encoder that did not "
        "change holds all that it held.",
    ),
    "leaks": Term(
        "leaks",
        "warn",
        "An attacker can still tell that the model was trained on the forgotten images. An AUC "
        "of 0.5 is a coin toss, and 1 is certainty.",
    ),
    "marked": Term(
        "marked",
        "warn",
        "An attack gets far less back than from a model that never saw the class. That gives "
        "away which class was removed.",
    ),
    "over-forgets": Term(
        "over-forgets",
        "warn",
        "The model does worse on the forgotten images than on images that it never saw. That "
        "gives away which images were removed.",
    ),
    "suppressed": Term(
        "suppressed",
        "plain",
        "The model no longer names the class. With no retrained model to compare with, the audits "
        "cannot tell whether it has forgotten.",
    ),
    "cannot-tell": Term(
        "cannot tell",
        "plain",
        "The audits had too little evidence to decide whether the data is gone. An attack may "
        "still have got some of it back.",
    ),
    "damaged": Term(
        "damaged", "bad", "The model lost too much accuracy on what it was meant to keep."
    ),
    "not-forgotten": Term(
        "not forgotten", "bad", "The model still recognises what it was meant to forget."
    ),
}

STATUSES = {
    "fail": Term("fail", "bad", "The value is beyond its limit."),
    "inconclusive": Term("cannot tell", "plain", "There was too little evidence to decide."),
    "pass": Term("pass", "good", "The value is within its limit."),
    "not-applicable": Term("not checked", "plain", "The check does not apply to this run."),
}

FINDINGS = {
    "recoverable": Term("recovers", "warn", "The attack gets back more than its limit."),
    "marked": Term("marked", "warn", "The attack gets far less than from a retrained model."),
    "reduced": Term("reduced", "plain", "The attack gets back less than from the original."),
    "inconclusive": Term(
        "cannot tell",
        "plain",
        "The attack is too noisy, or has no retrained model to compare with.",
    ),
    "matches": Term("within noise", "good", "The attack is within the noise of retraining."),
}

LEAK_FINDINGS = {
    True: Term("detects", "warn", "The AUC is outside the range of exact retraining."),
    False: Term("finds none", "good", "The AUC is inside the range of exact retraining."),
}

BY_DEPTH = {
    "probe": "The attacker fits a new classifier on one layer's features.",
    "stitch": "The attacker maps one layer onto the original's, using only retained images, and "
    "runs the rest of the original.",
}
OLD_AUDITS = (
    "This result is older than the attacks on inner layers, so it cannot show that a class is gone."
)

TRAINING = {
    "head": "Methods may change only the last layer.",
    "last-block": "Methods may change the last block and the last layer.",
    "all": "Methods may change every layer.",
}

ROLES = {
    "reference": "A model to compare with, not a method: the original, or one retrained from "
    "scratch without the data.",
    "control": "A trick that is known to forget nothing. It shows that the audits catch it.",
}


def direction(metric: Metric) -> str:
    """Return which way is better, in words, or nothing if neither is."""
    if metric.better == "half":
        return "0.5 is best"
    return f"{metric.better} is better" if metric.better else ""


def definition(metric: Metric) -> str:
    """Return a metric's meaning with its unit and its direction."""
    return f"{metric.meaning} ({'; '.join(filter(None, [metric.unit, direction(metric)]))})"


def listed(names: list[str], most: int = 6) -> str:
    """Return "a, b and c", with a count in place of the names beyond `most`."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
