"""The pytest plugin. It has no entry point: load it with `-p unlearnbench.plugin`.

Given a flag or `[tool.unlearnbench]`, it adds the gate's items to whatever pytest collects.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import chdir, nullcontext
from functools import partial
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.jobs.executors import InProcess, LocalWorkers
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import add_flags, given_flags
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options, project_file, project_table
from unlearnbench.jobs.pytest_flags import bare_flags, prefixed, with_prefixes
from unlearnbench.jobs.shared_results import SharedResults
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard

CHECK = "unlearnbench_check"
GATE_FILE = Path(str(files("unlearnbench.suites"))) / "test_gate.py"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("unlearnbench", "unlearnbench (the prefix can be left out)")
    add_flags(lambda flag, **how: group.addoption(prefixed(flag), **how))


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Any:
    """Take the bare flags that are left once the project's own conftest.py has added its own."""
    result = yield
    args[:] = with_prefixes(args, parser.parse_known_and_unknown_args(args)[1])
    return result


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("help"):
        config.pluginmanager.register(GatePlugin(config), "unlearnbench-gate")


def is_gate_file(path: Path) -> bool:
    """A clone's copy of the file counts too, since `pytest suites/` collects that one."""
    return path.name == GATE_FILE.name and path.with_name("params.toml").exists()


class GateModule(pytest.Module):
    def _getobj(self) -> ModuleType:
        """Import it by name, which leaves the project's `sys.path` as it is."""
        return import_module("unlearnbench.suites.test_gate")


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
        if self.flags or self.has_settings():
            self.run()
        elif taken := bare_flags(config.invocation_params.args) & {"--method", "--suite"}:
            raise pytest.UsageError(
                f"{min(taken)} is this project's own flag, so nothing would be gated; use "
                f"{prefixed(min(taken))} or [tool.unlearnbench]"
            )

    def has_settings(self) -> bool:
        try:
            return bool(project_table(project_file()))
        except BenchError as error:
            raise pytest.UsageError(str(error)) from None

    def run(self) -> GatedRun:
        if self._run is None:
            executor = InProcess() if self.debugging else LocalWorkers()
            try:
                self._run = GatedRun(Plan(make_options(self.flags, whole_gate=True), executor))
            except BenchError as error:
                raise pytest.UsageError(str(error)) from None
            if isinstance(executor, LocalWorkers) and not self.config.getoption("collectonly"):
                executor.workers.warm_up()
        return self._run

    def check_names(self, job: Job) -> list[str]:
        run = self.run()
        kind = job.task.kind(run.plan.suites[job.suite])
        return run.gate.check_names(kind, job.suite, job.method)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["unlearnbench"] = str(self.results.folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makemodule(self, module_path: Path) -> Any:
        """Plan before the gate's module is collected, where an error would get a traceback."""
        if is_gate_file(module_path):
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

    def gate_items(self, session: pytest.Session) -> list[pytest.Item]:
        module = GateModule.from_parent(session, path=GATE_FILE, nodeid="unlearnbench/test_gate.py")
        can_time = self.config.pluginmanager.has_plugin("pytest-benchmark")
        found = session.genitems(module)
        return [i for i in found if can_time or not i.get_closest_marker("benchmark")]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Any:
        """Add the gate, and keep each job's items together."""
        if self._run and not any(is_gate_file(item.path) for item in items):
            items += self.gate_items(session)
        order = {job.id: n for n, job in enumerate(self._run.jobs if self._run else ())}

        def job_of(item: pytest.Item) -> int:
            chosen = getattr(getattr(item, "callspec", None), "params", {})
            return order.get(chosen.get("unlearning_job", ""), -1)

        items.sort(key=job_of)
        for item in items:
            if "check_name" in getattr(item, "fixturenames", ()) and job_of(item) >= 0:
                item.user_properties.append((CHECK, "yes"))
        return (yield)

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
        with (
            capture.global_and_fixture_disabled() if capture else nullcontext(),  # progress bars
            chdir(job.folder),  # the project's own fixtures may have gone elsewhere
        ):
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
        run = self.run()
        self.summary = self.summarise(run, tests_failed=session.exitstatus not in (0, 5))
        write_outputs(self.summary, run.gate, run.options)
        if self.summary.red and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def summarise(self, run: GatedRun, *, tests_failed: bool) -> Summary:
        """Deselecting a check spares a run its failure, unless the check is demanded."""
        summary = run.summary(self.results.finished(run.jobs))
        summary.not_run = sum(len(self.check_names(job)) for job in run.jobs) - len(self.reported)
        summary.unchecked = not self.reported and (bool(summary.cards) or not summary.results)
        has_items = {name for job in run.jobs for name in self.check_names(job)}
        unspared = any(
            check.status == "fail"
            and (summary.unchecked or check.group in card.required or check.name not in has_items)
            for card in summary.cards
            for check in card.checks
        )
        causes = {
            "a test failed": tests_failed,
            "--base demands every check": bool(run.options.base and summary.not_run),
            "no check passed": bool(self.reported) and "passed" not in self.reported.values(),
        }
        summary.failed = unspared or any(causes.values())
        summary.cause = next(filter(causes.get, causes), summary.cause)
        return summary

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.section("unlearnbench")
            for line in self.summary.lines(with_failures="failed" not in self.reported.values()):
                colour = {"green": line.startswith("GREEN"), "red": line.startswith("RED")}
                terminalreporter.write_line(line, **colour)
