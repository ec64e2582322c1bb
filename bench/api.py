"""The gate as one Python call."""

from collections.abc import Mapping
from typing import Any

from unlearnbench.errors import BenchError
from unlearnbench.jobs import method_params as settings
from unlearnbench.jobs.options import make_options
from unlearnbench.jobs.plan import Job, Plan
from unlearnbench.jobs.registry import find_method
from unlearnbench.jobs.runner import Runner
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import save_baseline, save_scorecard
from unlearnbench.system.imports import METHODS, Plugin, registered
from unlearnbench.tasks.suite import Suite


def as_plugin(kind: type) -> Plugin:
    target = f"{kind.__module__}:{kind.__qualname__}"
    names = [name for name, points in registered(METHODS).items() if points[0].value == target]
    name = names[0] if names else target
    return Plugin(name, name, lambda: kind)


def evaluate(
    method: object,
    suite: str | Suite = "digits",
    *,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Scorecard:
    """Run one method on one suite with one seed, and return its checked scorecard.

    `method` is a name, a class or an instance. A name or a class takes the suite's settings, and
    then `params`; an instance runs with exactly its own. `options` are the command line's, such
    as `forget=["cat"]` or `seed=1`. Nothing is written unless `scorecards` names a folder.
    """
    if "seeds" in options or "param" in options:
        raise BenchError("evaluate() makes one scorecard; give it `seed` and `params`")
    is_instance = not isinstance(method, str | type)
    kind = method if isinstance(method, type) else type(method)
    plugin = find_method(method) if isinstance(method, str) else as_plugin(kind)
    named = {"suite": [suite] if isinstance(suite, str) else []}
    chosen = make_options({**options, **named, "seeds": 1})
    plan = Plan(chosen, [plugin], [] if isinstance(suite, str) else [suite], grid={})
    runner, job = Runner(plan), plan.jobs[0]
    explicit = settings.typed(plugin, params or {}, "params")
    if is_instance:
        fields, defaults = settings.fields(plugin), runner.defaults(job)
        if hidden := [name for name in fields if not hasattr(method, name)]:
            raise BenchError(
                f"{plugin.name} does not keep {hidden[0]!r}; pass its class and params"
            )
        usual = {name: defaults.get(name, field.default) for name, field in fields.items()}
        own = {name: getattr(method, name) for name in fields}
        explicit = {k: v for k, v in own.items() if repr(v) != repr(usual[k])} | explicit
    card = runner.evaluate(Job(job.suite, job.method, explicit, job.seed))
    if "scorecards" in options:
        save_scorecard(card, chosen.scorecards)
    if chosen.save_baseline:
        save_baseline([card], chosen.save_baseline)
    return card
