"""Whatever happens to a run or its cache, the next run is right."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from support import cli, python, results, write

from unlearnbench import evaluate
from unlearnbench.errors import BenchError
from unlearnbench.evaluation import feature_cache
from unlearnbench.evaluation.feature_cache import append_rows
from unlearnbench.models import training
from unlearnbench.models.recipe import Recipe
from unlearnbench.models.training import Trainer
from unlearnbench.system import cache
from unlearnbench.system.files import cache_folder
from unlearnbench.system.journal import append_piece, keep_intact_pieces

RUN = "import unlearnbench as ub, sys; ub.evaluate('lbhr', 'digits', scorecards=sys.argv[1])"


def entries():
    return [cache_folder() / kind / name for kind in cache.KINDS for name in cache.entries(kind)]


def stored(content, built):
    def build(path):
        built.append(path.write_bytes(content))

    return cache.entry("features", f"{'a' * 32}.npy", build, Path.read_bytes)


@pytest.mark.parametrize("suffix", ["", ".sum"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw[:9] + bytes(4) + raw[13:],
        lambda raw: raw[:-1],
        lambda raw: raw + b"\0",
        None,
    ],
)
def test_a_damaged_entry_is_built_again_once(cold_cache, suffix, damage):
    content, built = bytes(range(1, 200)), []
    stored(content, built)
    file = Path(f"{entries()[0]}{suffix}")
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    assert [stored(content, built) for _ in range(2)] == [content] * 2
    assert len(built) == 2


def test_a_zeroed_block_in_every_entry_changes_no_result(copied_cache, lbhr):
    for file in entries():
        if file.exists():
            with file.open("rb+") as opened:
                opened.seek(file.stat().st_size // 2)
                opened.write(bytes(file.stat().st_size // 8))
    assert results(evaluate("lbhr", "digits")) == results(lbhr)


def test_the_references_readings_do_not_outlive_a_change_to_the_features(
    copied_cache, lbhr, monkeypatch
):
    real = feature_cache.pool
    monkeypatch.setattr(feature_cache, "pool", lambda *given: real(*given)[:, :1])
    monkeypatch.setattr(feature_cache, "ACTIVATIONS_VERSION", -1)
    card = evaluate("lbhr", "digits")
    assert card.references.original["probe_middle"] == card.metrics["probe_middle"]
    for now, then in zip(card.references.retrained, lbhr.references.retrained, strict=True):
        assert now["probe_middle"] != then["probe_middle"]
    assert card.metrics["probe_middle"] < lbhr.metrics["probe_middle"] - 20


def test_two_runs_share_a_cold_cache_that_a_killed_run_left(cold_cache, lbhr):
    from unlearnbench import load_scorecards

    kill = "import os, unlearnbench.system.cache as c; real = c.publish\n"
    kill += "c.publish = lambda d, p: "
    kill += "os.kill(os.getpid(), 9) if 'features' in p.parts else real(d, p)\n"
    assert subprocess.run([sys.executable, "-c", kill + RUN, "killed"]).returncode == -9
    assert list(cold_cache.glob("features/*.draft"))
    env = os.environ | {"OMP_WAIT_POLICY": "passive"}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: python("-c", RUN, name, env=env), "ab"))
    assert [results(load_scorecards(name)[0]) for name in "ab"] == [results(lbhr)] * 2


def test_a_full_disk_is_a_message_and_loses_nothing(copied_cache, lbhr, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    evaluate("lbhr", "digits", save_baseline="base.json")
    before = Path("base.json").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(BenchError, match=r"base\.json: No space left"):
            evaluate("lbhr", "digits", save_baseline="base.json")
        cli("cache", "clear", "features")
        with pytest.raises(BenchError, match="No space left"):
            evaluate("lbhr", "digits")
    assert Path("base.json").read_bytes() == before
    assert results(evaluate("lbhr", "digits")) == results(lbhr)


def test_encoding_resumes_from_any_byte():
    rows, path, asked = np.arange(40, dtype="<f4").view([("x", "<f4", (4,))]), Path("a.npy"), []

    def compute(part):
        asked.append(part.start)
        return rows[part]

    append_rows(path, 10, 3, compute, "test")
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        asked.clear()
        append_rows(path, 10, 3, compute, "test")
        assert path.read_bytes() == whole
    assert asked == []
    path.write_bytes(whole[:-40] + bytes(8) + whole[-32:])  # a zeroed block in the third batch
    append_rows(path, 10, 3, compute, "test")
    assert (asked, path.read_bytes()) == ([6, 9], whole)


@pytest.mark.parametrize("filter_lr", [None, 0.05])
def test_training_resumes_to_the_same_weights(digits, filter_lr, monkeypatch):
    recipe = Recipe("convnet", 4, (1.0, 1.0), batch_size=4, lr=0.05, filter_lr=filter_lr)
    task, epochs, batches = digits.task, [], Trainer.batches
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)

    def train(name):
        training.train({Path(name): Trainer(recipe, task.images, task.fit[:220], 0)}, "test")
        return Path(name).read_bytes()

    def interrupted_once(self, epoch):
        epochs.append(epoch)
        if epochs == [0, 1]:
            raise KeyboardInterrupt
        return batches(self, epoch)

    whole = train("whole")
    monkeypatch.setattr(Trainer, "batches", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train("resumed")
    assert train("resumed") == whole
    assert epochs == [0, 1, 1]


def test_clearing_removes_only_our_files(copied_cache):
    theirs = write(copied_cache / f"images/{'a' * 32}.jpg", "precious")
    assert "cleared" in cli("cache", "clear")
    assert [file for file in copied_cache.rglob("*") if file.is_file()] == [theirs]


def test_clearing_spares_an_entry_that_is_being_built(cold_cache):
    def build(draft):
        draft.write_text("half")
        assert "but for 1 that a run is building" in cli("cache", "clear")

    assert cache.entry("facts", f"{'a' * 32}.json", build, Path.read_text) == "half"


def test_the_global_generator_is_left_alone():
    state = torch.get_rng_state()
    evaluate("finetune", "digits")
    assert torch.equal(torch.get_rng_state(), state)


def test_a_growing_file_is_cut_before_its_first_damaged_piece():
    path = Path("draft")
    for piece in b"one", b"two", b"three":
        append_piece(path, piece)
    assert keep_intact_pieces(path) == 3
    path.write_bytes(b"onet\0othree")
    assert keep_intact_pieces(path) == 1
    append_piece(path, b"again")
    assert (keep_intact_pieces(path), path.read_bytes()) == (2, b"oneagain")
