"""Check an entry's arithmetic, then run it again and compare within the tolerances."""

import argparse
import importlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from unlearnbench.cli.main import Parser
from unlearnbench.errors import BenchError
from unlearnbench.gate.regression import least_tolerance, worse_metrics
from unlearnbench.gate.thresholds import Rules
from unlearnbench.jobs.executors import LocalWorkers, run_one
from unlearnbench.jobs.judging import make_gate
from unlearnbench.jobs.options import PROTOCOL_FLAGS, Options, add_flags, given_flags
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.registry import find_method
from unlearnbench.leaderboard.entries import BUILT_IN, Entry, load_entries, load_entry, record_rerun
from unlearnbench.leaderboard.recompute import inconsistency
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import mean
from unlearnbench.results.recovery import comparable
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import json_files
from unlearnbench.system.console import printable
from unlearnbench.system.imports import METHODS, SUITES, installed, is_built_in, registered
from unlearnbench.system.validation import listed, validating


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="entries, or folders of them")
    add("--no-run", action="store_true", help="check the arithmetic alone")
    add("--install", action="store_true", help="pip install each source first; it is others' code")
    add("--record", action="store_true", help="mark the entries that hold as re-run")
    add_flags(add, "device")


def plan_of(entry: Entry, device: str | None) -> Plan:
    """The entry may name only installed plugins and protocol options, never a file to run."""
    assert entry.submission is not None
    parser, method = (
        Parser("unlearnbench submit", add_help=False, allow_abbrev=False),
        entry.card.method,
    )
    add_flags(parser.add_argument, *PROTOCOL_FLAGS)
    flags = given_flags(parser.parse_args(entry.submission.flags))
    with validating("its flags"):
        options = Options.model_validate(
            flags | {"seeds": len(entry.cards), "audits": "full", "tuned": None}
        )
    options.device = device
    if options.suite != [entry.card.suite.name] or options.suite[0] not in registered(SUITES):
        raise BenchError(
            f"its suite, {entry.card.suite.name}, is not installed or not in its flags"
        )
    if method.name not in registered(METHODS):
        raise BenchError(
            f"{method.name} is not installed; --install gets {entry.submission.source}"
        )
    if is_built_in(registered(METHODS)[method.name][0]) != (entry.submission.source == BUILT_IN):
        raise BenchError(f"the installed {method.name} is not from {entry.submission.source}")
    grid = {name: [value] for name, value in method.explicit.items()}
    return Plan(options, LocalWorkers(), [find_method(method.name)], grid=grid)


def disagreements(entry: Entry, plan: Plan) -> Iterator[str]:
    """The tolerances widen to the new runs' spread, never to the spread that the entry claims."""
    runs, claimed = [], entry.card.method
    for job in plan.jobs:
        if (card := (result := run_one(plan.executor, job)).card) is None:
            raise BenchError(result.message)
        if card.suite.id != entry.card.suite.id:
            raise BenchError("the data, model or suite version here is not the entry's")
        if ((method := card.method).params, method.role) != (claimed.params, claimed.role):
            raise BenchError(f"it is a {method.role} with {method.params} here, unlike the entry")
        runs.append(card)
    rules = make_gate(plan.options, plan.suites, [claimed.name]).rules(job.suite, claimed.name)
    for old, new in zip(entry.cards, runs, strict=True):
        for text in worse_metrics(new, runs, [old], rules):
            yield f"seed {new.seed}, with the entry as the baseline: {text}"
        for text in worse_metrics(old, runs, [new], rules):
            yield f"seed {new.seed}, with the new run as the baseline: {text}"
        yield from moved_references(old, new, rules)


def moved_references(old: Scorecard, new: Scorecard, rules: Rules) -> Iterator[str]:
    """Each run was read against its own references, and the ranking rests on them too."""
    for name in (name for name in ("fa", "ra", *ATTACKS) if comparable(name, old, new)):
        allowed = max(rules.tolerances[name].value, least_tolerance(new, name))
        for kind in ("original", "masked", "retrained"):
            then, now = (mean(listed(getattr(c.references, kind)), name) or 0 for c in (old, new))
            if abs(now - then) > allowed:
                yield f"the {kind} model's {name} is {now:.1f} here, and {then:.1f} in the entry"


def faults(file: Path, arguments: argparse.Namespace) -> list[str]:
    entry = load_entry(file)
    if found := [f"seed {c.seed}: {text}" for c in entry.cards if (text := inconsistency(c))]:
        return found
    if entry.submission is None and (file not in arguments.paths or not arguments.no_run):
        return ["it is a scorecard, not an entry; name it alone, with --no-run"]
    if entry.submission and file.resolve().parts[-2:] != entry.place.parts:
        return [f"it belongs at {entry.place} in the results folder"]
    if arguments.no_run or entry.submission is None:
        return []
    if arguments.install and entry.submission.source != BUILT_IN:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--", entry.submission.source]
        if subprocess.run(pip).returncode:
            return [f"pip cannot install {entry.submission.source}"]
        installed.cache_clear()
        registered.cache_clear()
        importlib.invalidate_caches()
    found = list(disagreements(entry, plan_of(entry, arguments.ub_device)))
    if arguments.record and not found:
        record_rerun(entry, file.resolve().parents[1])
    return found


def run(arguments: argparse.Namespace) -> int:
    if arguments.no_run and arguments.record:
        raise BenchError("--record marks an entry as re-run, so it cannot go with --no-run")
    load_entries(arguments.paths)  # refuses malformed and duplicated files
    failed = False
    for file in (file for path in arguments.paths for file in json_files(path)):
        try:
            found = faults(file, arguments)
        except BenchError as error:
            found = [str(error)]
        failed |= bool(found)
        for text in found or ["consistent" if arguments.no_run else "run again, and it holds"]:
            print(printable(f"{'FAILED' if found else 'ok'} {file}: {text}"), flush=True)
    return int(failed)
