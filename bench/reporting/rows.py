"""The rows of the tables and figures that describe one run."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Self

from unlearnbench.reporting.wording import FINDINGS, Term
from unlearnbench.results.attacks import label
from unlearnbench.results.findings import Recovery
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import mean, present


class MetricRow(NamedTuple):
    metric: Metric
    value: float | None
    sd: float | None
    original: float | None
    retrained: float | None


class AttackRow(NamedTuple):
    """Accuracies on the forgotten classes, in percent."""

    label: str
    meaning: str
    layer: str | None
    accuracy: float
    original: float
    retrained: float | None
    noise: float
    share: float | None  # 0 is the retrained models and 1 the original
    bound: float | None  # the upper limit of that share
    finding: Term

    @classmethod
    def over_seeds(cls, key: str, readings: Sequence[Recovery]) -> Self:
        """Return the seeds' mean figures, with their worst finding and their widest bound."""
        values, findings = [r.model_dump() for r in readings], {r.finding for r in readings}
        bounds = present(values, "bound")
        return cls(
            label(key),
            METRICS[key].meaning if key in METRICS else "",
            readings[0].layer,
            fmean(reading.accuracy for reading in readings),
            fmean(reading.original for reading in readings),
            mean(values, "retrained"),
            fmean(reading.noise for reading in readings),
            mean(values, "scaled"),
            max(bounds) if len(bounds) == len(readings) else None,
            next(term for finding, term in FINDINGS.items() if finding in findings),
        )


class LeakRow(NamedTuple):
    """One test's AUC, which stays within `band` of `centre` after exact retraining."""

    metric: Metric
    auc: float
    original: float | None
    centre: float
    band: float
    finding: Term


class GroupRow(NamedTuple):
    name: str
    forgotten: bool
    before: float
    after: float
    shift: float
