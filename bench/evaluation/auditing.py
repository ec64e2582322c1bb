"""Run the audits on a model. A plugin that fails loses its own figures, and nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from unlearnbench.audits.audit import Audit, AuditInputs, Missing
from unlearnbench.errors import BenchError
from unlearnbench.evaluation.method_errors import as_method_error
from unlearnbench.results.fields import Depth, Kind
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import NEEDS_FULL_AUDITS
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system import cache
from unlearnbench.system.hashing import code_digest, digest
from unlearnbench.system.imports import (
    AUDITS,
    Plugin,
    find,
    instance_of,
    is_ours,
    plugins,
)


@dataclass
class Findings:
    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # the reason for each absent metric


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
        for plugin in plugins(AUDITS, named) if depth != "none" else ():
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
            found = audit(seen)
        if strangers := set(found) - set(audit.metrics):
            raise BenchError(f"it returned {min(strangers)!r}, which its `metrics` do not declare")
        for metric in audit.metrics:
            value = found.get(metric, Missing(f"the audit {name} did not return it"))
            result[metric] = value.reason if isinstance(value, Missing) else float(value)
            if not isinstance(value, Missing) and not abs(float(value)) < 1e100:
                result[metric] = f"the audit {name} gave {float(value)}"
        return result

    def cached_readings(self, name: str, seen: AuditInputs) -> dict[str, float | str]:
        """Only our own audits are cached, since only for those do we know all that they read."""
        if seen.model.key is None or not is_ours(AUDITS, name):
            return self.readings(name, seen)
        audit = self.audits[name]
        others = [seen.original, *seen.retrained] if getattr(audit, "compares", False) else []
        inputs = seen.task.key, seen.model.key, [other.key for other in others]
        key = digest(code_digest([type(audit)]), inputs)
        return dict(cache.fact(key, lambda: self.readings(name, seen)))

    def __call__(self, seen: AuditInputs) -> Findings:
        findings = Findings(missing=dict(self.left_out))
        for name, audit in self.audits.items():
            found: dict[str, float | str] = {}
            with self.guarding(name):
                found = self.cached_readings(name, seen)
            for metric in audit.metrics:
                if isinstance(value := found.get(metric, self.failed.get(name, "")), str):
                    findings.missing[metric] = value
                else:
                    findings.values[metric] = value
        return findings
