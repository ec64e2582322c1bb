"""The pytest plugin. It has no entry point: load it with `-p unlearnbench.plugin`.

That keeps its bare option names out of other projects' runs, whose own may clash with them.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.jobs.executors import InProcess, LocalWorkers
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import add_flags, given_flags
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.shared_results import SharedResults
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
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
        if self.worker:
            folder = self.worker["unlearnbench"]
        else:
            folder = tempfile.mkdtemp(prefix="unlearnbench-")
            config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))
        self.results = SharedResults(Path(folder))
        self.debugging = config.getoption("usepdb", False) or config.getoption("trace", False)
        self.reported: dict[str, str] = {}  # the outcome of each check's item
        self.raised: BaseException | None = None  # what a method raised under the debugger
        self.summary: Summary | None = None
        self._run: GatedRun | None = None
        if self.flags:
            self.run()

    def run(self) -> GatedRun:
        if self._run is None:
            executor = InProcess() if self.debugging else LocalWorkers()
            try:
                self._run = GatedRun(Plan(make_options(self.flags), executor))
            except BenchError as error:
                raise pytest.UsageError(str(error)) from None
            if isinstance(executor, LocalWorkers) and not self.config.getoption("collectonly"):
                executor.workers.warm_up()
        return self._run

    def check_names(self, job: Job) -> list[str]:
        run = self.run()
        return list(run.gate.checks_for(job.task.kind(run.plan.suites[job.suite])))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["unlearnbench"] = str(self.results.folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makemodule(self, module_path: Path) -> Any:
        """Plan before the gate's module is collected, where an error would get a traceback."""
        if module_path.name == "test_gate.py" and module_path.with_name("params.toml").exists():
            self.run()
        return (yield)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "unlearning_job" not in metafunc.fixturenames:
            return
        jobs = self.run().jobs
        if "check_name" in metafunc.fixturenames:
            pairs = [(job.id, name) for job in jobs for name in self.check_names(job)]
            metafunc.parametrize(["unlearning_job", "check_name"], pairs)
        else:
            metafunc.parametrize("unlearning_job", [job.id for job in jobs])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Keep each job's items together, so that one suite at a time is in memory."""
        order = {job.id: n for n, job in enumerate(self._run.jobs if self._run else ())}

        def job_of(item: pytest.Item) -> int:
            chosen = getattr(getattr(item, "callspec", None), "params", {})
            return order.get(chosen.get("unlearning_job", ""), -1)

        items.sort(key=job_of)
        for item in items:
            if "check_name" in getattr(item, "fixturenames", ()) and job_of(item) >= 0:
                item.user_properties.append((CHECK, "yes"))

    def attempt(self, job: Job) -> JobResult:
        run = self.run()
        if not isinstance(executor := run.plan.executor, InProcess):
            return run.run(job)
        try:
            return run.finish(job, JobResult.of(executor.runner.measure(job)))
        except NotApplicable:
            return run.run(job)
        except BenchError as error:
            self.raised = error.__cause__ or error
            return job.result("error", message=str(error))

    def scorecard_of(self, job: Job) -> Scorecard:
        """Return the job's one scorecard. If there is none, the first item to ask says why."""
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():  # progress bars
            result, first = self.results.get(job, self.attempt)
        if result.failed and first:
            if raised := self.raised:  # so that the debugger opens in the method's own frame
                self.raised = None
                raise raised
            pytest.fail(f"{result.method} on {result.suite}: {result.message}", pytrace=False)
        if result.card is None:
            pytest.skip(
                "the job failed, so there is no scorecard" if result.failed else result.message
            )
        return result.card

    @pytest.fixture
    def get_scorecard(self, unlearning_job: str) -> Callable[[], Scorecard]:
        job = next(job for job in self.run().jobs if job.id == unlearning_job)
        return partial(self.scorecard_of, job)

    @pytest.fixture
    def scorecard(self, get_scorecard: Callable[[], Scorecard]) -> Scorecard:
        """The judged scorecard of each method, suite and seed, for a test of your own."""
        return get_scorecard().model_copy(deep=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and CHECK in dict(report.user_properties):
            self.reported[report.nodeid] = report.outcome

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.worker or self.config.getoption("collectonly"):
            return
        if not (self._run or self.results.any()) or session.exitstatus == 4:
            return
        run, statuses = self.run(), set(self.reported.values())
        only_times = self.config.getoption("benchmark_only", False)
        self.summary = Summary(
            self.results.finished(run.jobs),
            run.plan.skipped,
            remarks=run.plan.notes,
            not_run=sum(len(self.check_names(job)) for job in run.jobs) - len(self.reported),
            failed=session.exitstatus != 0 or not ("passed" in statuses or only_times),
        )
        write_outputs(self.summary, run.gate, run.options)
        if not self.summary.green and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.section("unlearnbench")
            for line in self.summary.lines():
                colour = {"green": line.startswith("GREEN"), "red": line.startswith("RED")}
                terminalreporter.write_line(line, **colour)
