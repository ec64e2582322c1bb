"""The second step of a run: judge each measured scorecard, and save it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.gate.baselines import Baselines
from unlearnbench.gate.gate import Gate, load_checks
from unlearnbench.gate.threshold_stack import Thresholds
from unlearnbench.gate.thresholds import Vocabulary
from unlearnbench.jobs.base_floor import threshold_files
from unlearnbench.jobs.executors import run_one
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import base_settings
from unlearnbench.jobs.registry import find_suite
from unlearnbench.jobs.reuse import remember_files
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.metric import Metric
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import save_scorecard
from unlearnbench.system.git import revision
from unlearnbench.system.imports import (
    AUDITS,
    SUITES,
    instance_of,
    is_ours,
    plugins,
    registered,
)
from unlearnbench.tasks.suite import Suite


def committed_results() -> Path:
    return Path(str(files("unlearnbench.leaderboard"))) / "results"


def plugin_metrics(options: Options, cards: Sequence[Scorecard]) -> dict[str, Metric]:
    """Return the metrics that other people's audits declare, or that these scorecards define."""
    found = {name: metric for card in cards for name, metric in card.definitions.items()}
    for plugin in plugins(AUDITS, options.named_audits):
        if not is_ours(AUDITS, plugin.name):
            with suppress(Exception):  # a broken audit fails in the job that runs it
                found |= instance_of(plugin).metrics
    return found


def make_gate(
    options: Options,
    suites: Mapping[str, Suite | None],
    methods: Sequence[str],
    cards: Sequence[Scorecard] = (),
) -> Gate:
    trusted = revision(options.base).copy if options.base else lambda path: path
    checks = load_checks(options.checks)
    groups = list(dict.fromkeys(check.group for check in checks.values()))
    names = Vocabulary(groups, partial(plugin_metrics, options, cards))
    limits = {name: suite.thresholds if suite else None for name, suite in suites.items()}
    required = base_settings(options.base).get("thresholds") if options.base else None
    own = threshold_files(options.thresholds, required, options.base, names)
    thresholds = Thresholds(own, limits, methods, trusted, names)
    thresholds.check_names(options.params, "[tool.unlearnbench] params")
    accepting = options.save_baseline is not None and not options.base
    baselines = None if accepting else Baselines(options.baseline, committed_results(), trusted)
    return Gate(thresholds, baselines, checks, names.required(options.require, "--require"))


def gate_for_saved(options: Options, cards: Sequence[Scorecard]) -> Gate:
    """Return the gate for saved scorecards. Their suites may be installed, named or unknown."""
    suites = {
        suite.name: suite for _, suite in (find_suite(s, options.base) for s in options.suite)
    }
    for name in {card.suite.name for card in cards} & set(registered(SUITES)) - set(suites):
        suites[name] = find_suite(name)[1]
    known = {card.suite.name: suites.get(card.suite.name) for card in cards}
    return make_gate(options, known, sorted({card.method.name for card in cards}), cards)


class GatedRun:
    """A plan and the gate that judges it. `jobs` include the audits that required checks need."""

    def __init__(self, plan: Plan):
        self.plan, self.options = plan, plan.options
        self.gate = make_gate(plan.options, plan.suites, list(plan.methods))
        self.jobs = [
            job.but(audits="full") if self.gate.needs_full_audits(job.suite, job.method) else job
            for job in plan.jobs
        ]

    def finish(self, job: Job, result: JobResult, *, save: bool = True) -> JobResult:
        """Return the result as judged. One that cannot be saved becomes an error."""
        result = self.gate.judge_result(result, job.method)
        try:
            if save and result.card:
                baselines = filter(None, (self.options.baseline, self.options.save_baseline))
                save_scorecard(result.card, self.options.scorecards, list(baselines))
                remember_files(result)
        except BenchError as error:
            return result.as_error(str(error))
        return result

    def run(self, job: Job, *, save: bool = True) -> JobResult:
        return self.finish(job, run_one(self.plan.executor, job), save=save)

    def summary(self, results: Sequence[JobResult]) -> Summary:
        return Summary(list(results), self.plan.skipped, remarks=self.plan.notes)
