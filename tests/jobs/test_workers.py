"""Whatever a method does to its process, it fails or passes alone."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import python, results, tree, write

from unlearnbench import evaluate
from unlearnbench.errors import BenchError, MethodError
from unlearnbench.jobs.executors import InProcess, LocalWorkers
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan

METHODS = """
import ctypes, os, re, subprocess, sys, time, torch
from torch.utils.data import DataLoader
from unlearnbench.methods.pe import PromptErasure
from unlearnbench.runtime.timing import off_the_clock

def method(work):
    def unlearn(self, model, request):
        work(request)
        return PromptErasure().unlearn(model, request)
    return type("Method", (), {"unlearn": unlearn})

Sleeps = method(lambda r: time.sleep(600))
Spins = method(lambda r: re.match("(a+)+$", "a" * 99 + "b"))  # it never lets go of the lock
Segfaults = method(lambda r: (print("last words"), ctypes.string_at(0)))
Exits = method(lambda r: os._exit(0))
Raises = method(lambda r: 1 / 0)
Loads = method(lambda r: list(DataLoader(r.forget.loader(1).dataset, num_workers=1)))
Stops = method(lambda r: (breakpoint(), 1 / 0))

def wait_for_the_harness(request):
    with off_the_clock():
        time.sleep(1.5)
    time.sleep(0.3)
Waits = method(wait_for_the_harness)

def hang_with_a_child(request):
    child = subprocess.Popen(["sleep", "600"])
    open("pids", "w").write(f"{os.getpid()} {child.pid} {os.getppid()}\\n")
    re.match("(a+)+$", "a" * 99 + "b")
Lingers = method(hang_with_a_child)
"""
VANDAL = """
import torch
torch.set_default_dtype(torch.float64)
torch.backends.cuda.matmul.fp32_precision = "tf32"
real = torch.nn.functional.batch_norm
torch.nn.functional.batch_norm = lambda *given, **named: 2 * real(*given, **named)

class M:
    def unlearn(self, model, request):
        with torch.autocast("cpu"):
            request.retain.features()
        return model
"""


def run(methods, **options):
    options = Options(method=methods, suite="digits", **options)
    plan = Plan(options, LocalWorkers())
    return [result for _, result in sorted(plan.executor.run(plan.jobs))]


@pytest.fixture(autouse=True)
def methods():
    write("m.py", METHODS)


def test_each_way_to_die_is_named_and_the_next_method_is_clean(lbhr, capfd):
    write("at_import.py", "import os; os._exit(0)")
    names = ["m.py:Segfaults", "m.py:Exits", "at_import.py:M", "m.py:Raises", "m.py:Stops", "lbhr"]
    segfault, exited, at_import, raised, stopped, clean = run(names)
    assert [one.status for one in (segfault, exited, at_import)] == ["crashed"] * 3
    assert "SIGSEGV" in segfault.message and 'm.py", line 15' in segfault.message
    assert "last words" in capfd.readouterr().out
    assert "exit code 0" in exited.message
    assert "ZeroDivisionError" in raised.message and "1 / 0" in raised.message
    assert "--pdb" in stopped.message
    assert results(clean.card) == results(lbhr)
    assert clean.card.checks == []


def test_the_time_limit_runs_on_the_methods_own_clock(lbhr):
    sleeps, spins, waits = run(["m.py:Sleeps", "m.py:Spins", "m.py:Waits"], time_limit=1.2)
    assert [one.status for one in (sleeps, spins, waits)] == ["timeout", "timeout", "scored"]
    assert "time limit of 1.2 s" in sleeps.message and 'm.py", line 13' in sleeps.message


def test_a_grid_does_not_import_the_method_here(lbhr):
    write("at_import.py", "import os; os._exit(0)")
    broken, clean = run(["at_import.py:M", "biasshift"], param="beta=30")
    assert (broken.status, clean.card.method.explicit) == ("crashed", {"beta": 30})


def test_a_vandal_on_a_cold_cache_leaves_the_clean_cache(lbhr, cold_cache):
    write("vandal.py", VANDAL)
    (vandal,) = run(["vandal.py:M"])
    assert vandal.status == "scored"
    filled = tree(cold_cache / "features")
    assert results(run(["lbhr"])[0].card) == results(lbhr)
    assert tree(cold_cache / "features") == filled  # so LB-HR read what the vandal's run left


def test_in_this_process_too_global_settings_are_put_back(lbhr, cold_cache):
    import torch

    write("vandal.py", "\n".join(line for line in VANDAL.splitlines() if "real" not in line))
    evaluate("vandal.py:M", "digits")
    assert torch.get_default_dtype() == torch.float32
    assert torch.get_float32_matmul_precision() == "highest"
    assert results(evaluate("lbhr", "digits")) == results(lbhr)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a thread watches the parent")
def test_no_worker_outlives_its_parent(lbhr):
    command = [
        sys.executable,
        "-m",
        "unlearnbench",
        "run",
        "--suite=digits",
        "--method=m.py:Lingers",
    ]
    parent, pids = subprocess.Popen(command, stdout=subprocess.DEVNULL), Path("pids")
    while parent.poll() is None and not (pids.exists() and pids.read_text().endswith("\n")):
        time.sleep(0.05)
    family = [psutil.Process(int(pid)) for pid in pids.read_text().split()]
    os.kill(parent.pid, signal.SIGKILL)
    parent.wait()

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(600):
        if any(map(alive, family)):
            time.sleep(0.05)
    assert not any(map(alive, family))


def test_the_debugger_stops_inside_a_method(lbhr):
    words = ["run", "--suite=digits", "--method=m.py:Stops", "--pdb", "-k=forgets"]
    typed = "p len(r.forget) + 1000\nc\np len(r.forget) + 2000\nc\n"
    out = python("-m", "unlearnbench", *words, input=typed, code=1)
    assert re.search(r"\b10\d\d\b.*\b20\d\d\b", out, re.DOTALL)


def test_a_job_is_plain_data():
    options = Options(method="lbhr", suite="digits", param="lr=0.2", forget="1,2", time_limit="inf")
    (job,) = Plan(options, InProcess()).jobs
    assert Job.model_validate_json(job.model_dump_json()) == job


def test_from_python_a_time_limit_moves_the_method_to_a_worker(lbhr):
    with pytest.raises(MethodError, match="time limit"):
        evaluate("m.py:Sleeps", "digits", time_limit=0.2)
    with pytest.raises(BenchError, match="needs a worker"):
        evaluate(object, "digits", time_limit=1)


def test_a_method_may_load_in_workers_of_its_own(lbhr):
    (result,) = run(["m.py:Loads"])
    assert result.card and result.card.metrics["fa"] == 0, result.message
