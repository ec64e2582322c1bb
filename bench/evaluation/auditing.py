"""Run the audits on a model. A plugin that fails loses its own figures, and nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from unlearnbench.audits.audit import Audit, AuditInputs, Missing
from unlearnbench.errors import BenchError
from unlearnbench.evaluation.method_errors import as_method_error
from unlearnbench.evaluation.readings import stored
from unlearnbench.results.fields import Depth, Kind
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import NEEDS_FULL_AUDITS, NO_RETRAINING
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.imports import (
    AUDITS,
    Plugin,
    find,
    instance_of,
    is_ours,
    plugins,
)
from unlearnbench.tasks.zero_shot import ZeroShotTask


@dataclass
class Findings:
    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # the reason for each absent metric
    layers: dict[str, float] = field(default_factory=dict)  # named ATTACK@LAYER


def load_audit(plugin: Plugin, taken: Mapping[str, Metric]) -> Audit:
    audit: Audit = instance_of(plugin)
    metrics = getattr(audit, "metrics", None)
    if not callable(audit) or not isinstance(metrics, Mapping) or not metrics:
        raise BenchError("an audit needs `metrics` and a __call__(seen)")
    for name, metric in metrics.items():
        if not isinstance(metric, Metric):
            raise BenchError(f"{name!r} must be declared as an unlearnbench.Metric")
        if name in taken:
            raise BenchError(f"there is a metric called {name!r} already; choose another name")
    return audit


class Auditor:
    """The audits of one job: the installed ones and the named ones that apply to its kind."""

    def __init__(
        self,
        kind: Kind,
        depth: Depth = "default",
        named: Sequence[str] = (),
        *,
        built_in_only: bool = False,
    ):
        self.depth = depth
        self.audits: dict[str, Audit] = {}
        self.definitions: dict[str, Metric] = {}  # the metrics of plugins
        self.left_out: dict[str, str] = {}  # metrics that were not asked for, and why
        self.failed: dict[str, str] = {}
        self.named = {find(AUDITS, spec).name for spec in named}
        # For images and subjects even FA comes from an audit, so that one always runs.
        least = [] if kind == "classes" else [find(AUDITS, "leakage")]
        for plugin in least if depth == "none" else plugins(AUDITS, named):
            ours = is_ours(AUDITS, plugin.name)
            if built_in_only and not ours:
                continue
            with self.guarding(plugin.name), isolated(0):
                audit = load_audit(plugin, {} if ours else METRICS | self.definitions)
                if kind not in getattr(audit, "kinds", ("classes",)):
                    continue
                self.definitions |= {} if ours else audit.metrics
                if getattr(audit, "full", False) and depth != "full":
                    self.left_out |= dict.fromkeys(audit.metrics, NEEDS_FULL_AUDITS)
                else:
                    self.audits[plugin.name] = audit

    @contextmanager
    def guarding(self, name: str) -> Iterator[None]:
        """Record the failure of an installed plugin. That of any other audit ends the job."""
        if is_ours(AUDITS, name):
            yield
            return
        try:
            with as_method_error("it"):
                yield
        except BenchError as error:
            if name in self.named:
                raise BenchError(f"the audit {name} failed: {error}") from error
            self.failed[name] = f"the audit {name} failed: {error}".partition("\n")[0]

    def readings(self, name: str, seen: AuditInputs) -> dict[str, float | str]:
        """Return each of the audit's metrics as a number, or the reason why it has none."""
        audit, result = self.audits[name], dict[str, float | str]()
        with isolated(0):
            found = seen.task.batching.backing_off(lambda: audit(seen))
        layers = [key for key in found if "@" in key and is_ours(AUDITS, name)]
        if strangers := set(found) - {*audit.metrics, *layers}:
            raise BenchError(f"it returned {min(strangers)!r}, which its `metrics` do not declare")
        for metric in (*audit.metrics, *layers):
            value = found.get(metric, Missing(f"the audit {name} did not return it"))
            result[metric] = value.reason if isinstance(value, Missing) else float(value)
            if not isinstance(value, Missing) and not abs(float(value)) < 1e100:
                result[metric] = f"the audit {name} gave {float(value)}"
        return result

    def cached_readings(self, name: str, seen: AuditInputs) -> dict[str, float | str]:
        """Only our own audits are cached, since only for those do we know all that they read.

        An audit lists that in `reads`. One that reads the encoder alone is not run again on a
        model whose head alone was edited.
        """
        audit = self.audits[name]
        if getattr(audit, "needs_references", False) and not seen.task.models.retrained:
            return dict.fromkeys(audit.metrics, NO_RETRAINING)
        keys = {
            "encoder": seen.model.encoder_key,
            "model": seen.model.key,
            "original": seen.original.key,
            "retrained": [other.key for other in seen.retrained],
            "seed": seen.seed,
            "suite": seen.task.wording if isinstance(seen.task, ZeroShotTask) else (),
        }
        inputs = {part: keys[part] for part in getattr(audit, "reads", keys)}
        if None in inputs.values() or not is_ours(AUDITS, name):
            return self.readings(name, seen)
        module = type(audit).__module__
        return dict(stored(seen.task, module, inputs, lambda: self.readings(name, seen)))

    def __call__(self, seen: AuditInputs) -> Findings:
        findings = Findings(missing=dict(self.left_out))
        for name, audit in self.audits.items():
            found: dict[str, float | str] = dict.fromkeys(audit.metrics, "")
            with self.guarding(name):
                found = self.cached_readings(name, seen)
            for key, value in found.items():
                if isinstance(value, str):
                    findings.missing[key] = value or self.failed.get(name, "")
                else:
                    (findings.values if key in audit.metrics else findings.layers)[key] = value
        return findings
