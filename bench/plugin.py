"""The pytest plugin. It has no entry point: load it with `-p unlearnbench.plugin`.

That keeps its bare option names out of other projects' runs, whose own may clash with them.
"""

import gc
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest

from unlearnbench.cli.main import GC_THRESHOLD
from unlearnbench.errors import BenchError
from unlearnbench.gate.gate import CHECKS
from unlearnbench.jobs.options import add_flags, given_flags, make_options
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Job, Plan
from unlearnbench.jobs.shared_results import SharedResults
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.scorecard import Scorecard

CHECK = "unlearnbench_check"


def pytest_addoption(parser: pytest.Parser) -> None:
    add_flags(parser.getgroup("unlearnbench").addoption)


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("help"):
        config.pluginmanager.register(GatePlugin(config), "unlearnbench-gate")


class GatePlugin:
    def __init__(self, config: pytest.Config):
        self.config, self.flags = config, given_flags(config.option)
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        folder = Path(self.worker["unlearnbench"]) if self.worker else None
        self.outcomes = SharedResults(folder)
        config.add_cleanup(self.outcomes.close)
        self.reported: dict[str, str] = {}  # the outcome of each check's item
        self.summary: Summary | None = None
        self._plan: Plan | None = None
        if self.flags:
            self.plan()

    def plan(self) -> Plan:
        try:
            self._plan = self._plan or Plan(make_options(self.flags))
        except BenchError as error:
            raise pytest.UsageError(str(error)) from None
        return self._plan

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["unlearnbench"] = str(self.outcomes.folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makemodule(self, module_path: Path) -> Any:
        """Plan before the gate's module is collected, where an error would get a traceback."""
        if module_path.name == "test_gate.py" and module_path.with_name("params.toml").exists():
            self.plan()
        return (yield)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "unlearning_job" not in metafunc.fixturenames:
            return
        jobs = self.plan().jobs
        gc.set_threshold(GC_THRESHOLD)
        metafunc.parametrize("unlearning_job", [job.id for job in jobs])
        if "check_name" in metafunc.fixturenames:
            metafunc.parametrize("check_name", list(CHECKS))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Keep each job's items together, so that one suite at a time is in memory."""
        order = {job.id: n for n, job in enumerate(self._plan.jobs if self._plan else ())}

        def job_of(item: pytest.Item) -> int:
            chosen = getattr(getattr(item, "callspec", None), "params", {})
            return order.get(chosen.get("unlearning_job", ""), -1)

        items.sort(key=job_of)
        for item in items:
            if "check_name" in getattr(item, "fixturenames", ()) and job_of(item) >= 0:
                item.user_properties.append((CHECK, "yes"))

    def scorecard(self, job: Job) -> Scorecard:
        """The job's one scorecard. If there is none, the first item to ask says why."""
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():  # progress bars
            outcome, first = self.outcomes.get(self.plan(), job)
        if outcome.error and first:
            pytest.fail(f"{outcome.method} on {outcome.suite}: {outcome.error}", pytrace=False)
        if outcome.card is None:
            pytest.skip(outcome.reason or "the job failed, so there is no scorecard")
        return outcome.card

    @pytest.fixture
    def get_scorecard(self, unlearning_job: str) -> Iterator[Any]:
        job = next(job for job in self.plan().jobs if job.id == unlearning_job)
        yield lambda: self.scorecard(job)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and CHECK in dict(report.user_properties):
            self.reported[report.nodeid] = report.outcome

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.worker or self.config.getoption("collectonly"):
            return
        if not (self._plan or self.outcomes.any()) or session.exitstatus == 4:
            return
        plan, statuses = self.plan(), set(self.reported.values())
        only_times = self.config.getoption("benchmark_only", False)
        self.summary = Summary(
            self.outcomes.finished(plan),
            plan.skipped,
            not_run=len(plan.jobs) * len(CHECKS) - len(self.reported),
            failed=session.exitstatus != 0 or not ("passed" in statuses or only_times),
        )
        gc.freeze()  # else pytest's last collections walk all of torch, for a second
        write_outputs(self.summary, plan.gate, plan.options)
        if not self.summary.green and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.section("unlearnbench")
            for line in self.summary.lines():
                colour = {"green": line.startswith("GREEN"), "red": line.startswith("RED")}
                terminalreporter.write_line(line, **colour)
