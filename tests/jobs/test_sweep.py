import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from distributed import Client, LocalCluster
from support import cli, results, start_repository, tree, write

from unlearnbench import evaluate, load_scorecards
from unlearnbench.jobs.executors import Slot, worker_slots

METHODS = """
import multiprocessing, os, pathlib, time
from unlearnbench.methods.pe import PromptErasure

class Crash:
    def unlearn(self, model, request):
        os._exit(1)

class Stall(PromptErasure):
    def unlearn(self, model, request):
        if not (mark := pathlib.Path("stalled")).exists():
            mark.write_text(f"{multiprocessing.parent_process().pid}\\n")
            time.sleep(120)
        return super().unlearn(model, request)
"""


def test_a_sweep_survives_a_crash_and_skips_finished_work(lbhr):
    write("extra.py", METHODS)
    mine = write(
        "mine.py",
        "from unlearnbench.methods.pe import PromptErasure\nclass M(PromptErasure): pass\n",
    )
    grid = ["--suite=digits", "--forget-set=3", "--forget-set=3,4", "--param=beta=30,40"]
    out = cli("sweep", *grid[:2], grid[3], "--method=extra.py:Crash,biasshift,mine.py:M", code=1)
    assert "ERROR: extra:Crash on digits" in out
    before = tree("scorecards")
    assert len(before) == 3
    mine.write_text(mine.read_text() + "EDITED = True\n")
    out = cli("sweep", *grid, "--method=biasshift,mine.py:M", code=1)
    assert (out.count("finished earlier"), out.count(": done")) == (2, 4)
    assert len(before.items() & tree("scorecards").items()) == 2
    assert not any(card.timing.beside_other_jobs for card in load_scorecards("scorecards"))


REFUSES = """
from unlearnbench import NotApplicable

class M:
    def unlearn(self, model, request):
        raise NotApplicable("not today")
"""


def test_in_a_sweep_too_a_method_with_a_baseline_cannot_bow_out(lbhr):
    mine = write("mine.py", "from unlearnbench.methods.pe import PromptErasure as M")
    for method in "mine.py:M", "pe":
        evaluate(method, "digits", save_baseline="base.json")
    mine.write_text(REFUSES)
    out = cli("sweep", "--suite=digits", "--method=pe,mine.py:M", "--baseline=base.json", code=1)
    assert "needs its score, but not today" in out


def test_a_sweep_reads_a_suites_file_as_the_base_has_it(shapes):
    text = f"folder = '{shapes}'\n" + (shapes / "folders.toml").read_text()
    write("pets.toml", text)
    start_repository()
    write("pets.toml", text.replace("red-round", "blue-round"))
    cli("sweep", "--suite=pets.toml", "--method=original", "--base=main", code=1)
    assert load_scorecards("scorecards")[0].suite.forget == ["red-round"]


def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setattr("unlearnbench.runtime.device.cuda_devices", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    assert [slot.gpu for slot in worker_slots(None, None)] == ["4", "7"]
    assert worker_slots(None, "cpu") == [Slot()]


def test_on_a_cluster_that_loses_a_worker_the_scorecards_equal_a_serial_runs(lbhr):
    write("extra.py", METHODS)
    methods = ["extra.py:Stall", "lbhr", "tsbgrm"]
    serial = {(m, s): evaluate(m, "digits", seed=s) for m in ("pe", *methods[1:]) for s in (0, 1)}
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, processes=True
    ) as cluster:
        address, stalled = cluster.scheduler_address, Path("stalled")
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host=127.0.0.1"]
        start += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--memory-limit=0"]
        env = os.environ | {"OMP_WAIT_POLICY": "passive"}
        workers = [subprocess.Popen(start, env=env, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=60)
            with ThreadPoolExecutor() as pool:
                words = ["--suite=digits", f"--method={','.join(methods)}", "--seeds=2"]
                done = pool.submit(cli, "sweep", *words, f"--scheduler={address}")
                while not (
                    done.done() or (stalled.exists() and stalled.read_text().endswith("\n"))
                ):
                    time.sleep(0.05)
                os.kill(int(stalled.read_text()), signal.SIGKILL)
                done.result()
            assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    cards = load_scorecards("scorecards")
    found = {(c.method.name.replace("extra:Stall", "pe"), c.seed): results(c) for c in cards}
    assert found == {job: results(card) for job, card in serial.items()}
    assert all(card.timing.beside_other_jobs for card in cards)
