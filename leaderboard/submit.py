"""Run the standard protocol and seeds, and write a leaderboard entry."""

import argparse
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from unlearnbench.errors import BenchError
from unlearnbench.jobs.executors import LocalWorkers, run_one
from unlearnbench.jobs.judging import make_gate
from unlearnbench.jobs.options import PROTOCOL_FLAGS, Options, add_flags, given_flags
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.suite_choice import protocol_flags
from unlearnbench.jobs.tuning.saved import Tuned, file_name, find_tuned, protocol_key
from unlearnbench.leaderboard.entries import BUILT_IN, RESULTS, Entry, is_pinned, refuse_irregular
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard, Tuning
from unlearnbench.results.store import Bundle, Submission, to_json
from unlearnbench.system.files import write_file
from unlearnbench.system.git import git
from unlearnbench.system.imports import (
    METHODS,
    SUITES,
    Plugin,
    is_built_in,
    is_ours,
    registered,
    summary_of,
)
from unlearnbench.system.validation import validating

SEEDS = 3
PIN = "NAME==VERSION or 'NAME @ git+https://HOST/REPOSITORY@COMMIT', with the commit's 40 digits"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_flags(add, "method", "param", *PROTOCOL_FLAGS, "device", "seeds", "time_limit")
    add("--source", help=f"{PIN}; by default where the method was installed from")
    add("--paper", metavar="URL", help="by default the method's `paper` attribute")
    add("--results", type=Path, default=RESULTS, metavar="DIR", help=f"by default {RESULTS}")


def checkout(folder: Path) -> tuple[str, str, str]:
    """A working copy's public address, its commit, and the folder's place in it."""
    if git("status", "--porcelain", "--untracked-files=no", ".", folder=folder):
        raise BenchError(f"{folder} has uncommitted changes")
    remote = git("remote", "get-url", "origin", folder=folder)
    commit, prefix = (git("rev-parse", word, folder=folder) for word in ("HEAD", "--show-prefix"))
    return re.sub(r"^\w+@([^:/]+):", r"https://\1/", remote), commit, prefix.rstrip("/")


def source_of(name: str) -> str:
    """What pip can install to get this very code, from pip's own record (PEP 610)."""
    point = registered(METHODS)[name][0]
    if is_built_in(point) or point.dist is None:
        return BUILT_IN
    origin = json.loads(point.dist.read_text("direct_url.json") or "{}")
    if point.dist.read_text("INSTALLER") is None:  # metadata that lies in a source folder
        origin = {"url": Path(str(point.dist.locate_file(""))).resolve().as_uri(), "dir_info": {}}
    if not origin:
        return f"{point.dist.name}=={point.dist.version}"
    url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
    inside = origin.get("subdirectory")
    if "dir_info" in origin:
        try:
            url, commit, inside = checkout(Path(url2pathname(urlsplit(url).path)))
        except BenchError as error:
            raise BenchError(
                f"cannot pin {name}: {error}. Commit and push it, or give --source"
            ) from None
    url = re.sub(r"^(?:ssh|https)://(?:[^/]*@)?", "https://", url)  # without a user name or token
    return f"{point.dist.name} @ git+{url}@{commit}" + (f"#subdirectory={inside}" if inside else "")


def paper_of(method: Plugin) -> str | None:
    return getattr(method.load(), "paper", None)


def describe(plan: Plan, name: str, arguments: argparse.Namespace) -> Submission:
    if name not in registered(METHODS):
        raise BenchError(f"{name} is not an installed plugin; `unlearnbench new-method` makes one")
    source = arguments.source or source_of(name)
    if not is_pinned(source) or arguments.source == BUILT_IN:
        raise BenchError(f"the source {source!r} is not pinned and public; give --source as {PIN}")
    paper = arguments.paper or plan.executor.call(paper_of, plan.methods[name])
    with validating(name):
        summary = summary_of(registered(METHODS)[name][0].value)
        return Submission(source=source, paper=paper, summary=summary, flags=[])


def budget_of(card: Scorecard, studies: Mapping[str, Tuned]) -> Tuning | None:
    """Return the budget of the saved study that chose these settings, or else the suite's."""
    method = card.method
    study = studies.get(file_name(card.suite.name, protocol_key(card.suite), method.name))
    as_shipped = is_ours(METHODS, method.name) and not method.explicit
    if study and not as_shipped and method.params | study.settings == method.params:
        return study.budget
    return card.tuning


def run(arguments: argparse.Namespace) -> int:
    standard = {
        "seed": 0,
        "seeds": SEEDS,
        "split": "test",
        "audits": "full",
        "params": {},
        "tuned": None,
    }
    options = make_options(standard | given_flags(arguments))
    project = make_options({})
    if own := project.params:
        raise BenchError(
            f"an entry must run the same anywhere, so it cannot use [tool.unlearnbench] params for "
            f"{', '.join(own)}; make them the method's defaults, or give them with --param"
        )
    plan = Plan(options, LocalWorkers())
    if strangers := [name for name, spec in plan.specs.items() if spec not in registered(SUITES)]:
        raise BenchError(f"{strangers[0]} is not an installed suite, so no one could run it again")
    gate = replace(make_gate(Options(), plan.suites, list(plan.methods)), baselines=None)
    submissions = {name: describe(plan, name, arguments) for name in plan.methods}
    studies = {job.id: find_tuned(project.tuned, job.suite, job.method) for job in plan.jobs}
    results, written = [], []
    for first in range(0, len(plan.jobs), options.seeds):  # each entry is kept as it is finished
        seeds = [run_one(plan.executor, job) for job in plan.jobs[first : first + options.seeds]]
        seeds = [JobResult.of(gate.judge(one.card)) if one.card else one for one in seeds]
        results += seeds
        if len(cards := Summary(seeds).cards) == len(seeds):
            job = plan.jobs[first]
            for card in cards:
                card.tuning = budget_of(card, studies[job.id])
            flags = protocol_flags(job.suite_spec, job.task)
            about = submissions[job.method].model_copy(update={"flags": flags})
            refuse_irregular(entry := Entry(cards, about), job.label)
            bundle = Bundle(submission=about, scorecards=cards)
            write_file(arguments.results / entry.place, to_json(bundle.model_dump()))
            written.append(arguments.results / entry.place)
    summary = Summary(results, plan.skipped)
    print(*summary.table(), *summary.notes(), *(f"wrote {file}" for file in written), sep="\n")
    if written:
        print(
            f"Next, in a fork of unlearnbench, put these files under {RESULTS}, run\n"
            "  tox -e board\nand open a pull request. Its checks run each new entry again."
        )
    return int(not written or any(result.failed for result in results))
