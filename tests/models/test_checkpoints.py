"""Checkpoints as people save them."""

import argparse
import collections
import dataclasses
import datetime
import enum
import hashlib
import json
import os
import pickle
import subprocess
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from projects import Net, task_of
from safetensors.torch import save_file, save_model
from torch import nn
from torch.nn.utils import prune

from unlearnbench.errors import BenchError
from unlearnbench.models.checkpoint import Checkpoint
from unlearnbench.models.checkpoint_files import CheckpointFiles
from unlearnbench.models.pickles import load_pickle, save_pickle


@dataclasses.dataclass
class Config:
    rate: float
    folder: Path


class AttributeDict(dict):
    pass


class Mode(enum.Enum):
    FAST = 1


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.fixture
def weights():
    return Net().state_dict()


def prefixed(prefix, weights):
    return {prefix + name: value for name, value in weights.items()}


def read(path, net=None, choice=None):
    net = net or Net()
    Checkpoint(CheckpointFiles(Path(path)).read(), net, path, choice).load_into(net)
    return net.state_dict()


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[k], other[k]) for k in one)


WRAPPINGS = {
    "any nest": lambda w: {"run": {"student": w}, "epoch": 3},
    "a list": lambda w: [w, {"param_groups": []}],
    "any prefix": lambda w: prefixed("module.backbone._orig_mod.", w),
    "an inner wrapper": lambda w: {k.replace("features.", "features.module."): w[k] for k in w},
    "a loss beside": lambda w: prefixed("net.", w) | {"criterion.weight": torch.ones(4)},
    "a profiler's counts": lambda w: w | {"fc.total_ops": torch.ones(1), "epoch": 3},
    "an averaged model": lambda w: prefixed("module.", w) | {"n_averaged": torch.tensor(3)},
    "an equal copy": lambda w: {"model": w, "ema": prefixed("module.", w)},
    "no batch counts": lambda w: {k: v for k, v in w.items() if "tracked" not in k},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_weights_are_found_whatever_wraps_them(weights, wrapping):
    torch.save(WRAPPINGS[wrapping](weights), "w.pt")
    assert same(read("w.pt"), weights)


def test_an_architecture_may_wrap_the_net_that_was_saved(weights):
    torch.save(weights, "w.pt")
    assert same(read("w.pt", nn.ModuleDict({"model": Net()})), prefixed("model.", weights))


def test_values_beside_the_weights_are_read_and_written_back(weights):
    beside = {
        "score": np.float64(0.6),
        "args": argparse.Namespace(rate=np.float32(1)),
        "config": Config(0.1, Path("runs")),
        "hyper_parameters": AttributeDict(rate=1),
        "history": collections.defaultdict(list, loss=[1.0]),
        "recent": collections.deque([1, 2], 5),
        "last": collections.deque([3]),
        "when": datetime.date(2020, 1, 2),
        "mode": Mode.FAST,
    }
    torch.save({"state_dict": weights, "curve": np.arange(3.0), **beside}, "w.pt")
    assert same(read("w.pt"), weights)
    save_pickle(load_pickle(Path("w.pt")), Path("again.pt"))
    again = torch.load("again.pt", weights_only=False)
    assert {name: again[name] for name in beside} == beside
    assert again["curve"].tolist() == [0, 1, 2]


def torch_reads_the_old_format():
    torch.save(1, "old.pt", _use_new_zipfile_serialization=False)
    with suppress(pickle.UnpicklingError):
        return torch.load("old.pt", weights_only=True)


def write_torchscript(path, weights):
    """TorchScript is an archive like any other, with the code and its constants beside the data."""
    torch.save(weights, path)
    with ZipFile(path, "a") as archive:
        archive.writestr(f"{path.stem}/constants.pkl", pickle.dumps(()))


def test_a_file_from_before_pytorch_1_6(weights):
    content = {"state_dict": weights, "score": np.float64(0.6)}
    torch.save(content, "w.pth.tar", _use_new_zipfile_serialization=False)
    if torch_reads_the_old_format():
        assert same(read("w.pth.tar"), weights)
    else:
        with pytest.raises(BenchError, match=r"format of PyTorch before 1\.6"):
            read("w.pth.tar")


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "call",
    [(os.mkdir, ("ran",)), (exec, ("open('ran', 'w')",)), (subprocess.call, (["touch", "ran"],))],
)
def test_a_file_that_asks_to_run_code_is_refused(weights, call, zipped):
    content = {"state_dict": weights, "extra": Calls(*call)}
    torch.save(content, "w.pt", _use_new_zipfile_serialization=zipped)
    is_read = zipped or torch_reads_the_old_format()
    with pytest.raises(BenchError, match="asks to run|could run code" if is_read else "before 1.6"):
        read("w.pt")
    assert not Path("ran").exists()


def test_no_other_function_runs_either(weights):
    torch.save({"state_dict": weights, "extra": Calls(np.save, ("ran.npy", 1))}, "w.pt")
    assert same(read("w.pt"), weights)
    assert not Path("ran.npy").exists()


def test_pruned_weights_are_their_product_with_the_mask():
    prune.l1_unstructured((net := Net()).fc, "weight", 0.5)
    torch.save(net.state_dict(), "w.pt")
    assert torch.equal(read("w.pt")["fc.weight"], net.fc.weight)


def test_tied_weights_are_stored_once():
    def tied():
        net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        net[1].weight = net[0].weight
        return net

    save_model(net := tied(), "w.safetensors")
    assert same(read("w.safetensors", tied()), net.state_dict())


def test_shards_are_read_from_their_index_or_their_folder(weights):
    Path("model").mkdir()
    where = {name: f"part-{name.startswith('fc'):d}.safetensors" for name in weights}
    for shard in set(where.values()):
        save_file({k: v for k, v in weights.items() if where[k] == shard}, f"model/{shard}")
    (index := Path("model/w.safetensors.index.json")).write_text(json.dumps({"weight_map": where}))
    assert same(read(index), weights)
    assert same(read("model"), weights)
    files = sorted(Path("model").iterdir())
    lines = "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in files)
    assert CheckpointFiles(index).sha256 == hashlib.sha256(lines.encode()).hexdigest()
    Path("model/part-1.safetensors").unlink()
    with pytest.raises(BenchError, match=r"part-1\.safetensors, which is not beside it"):
        read(index)


@pytest.mark.parametrize(
    ("hold", "labels"),
    [
        (lambda a, b: {"state_dict": a, "state_dict_ema": b}, ["state_dict", "state_dict_ema"]),
        (lambda a, b: prefixed("model.", a) | prefixed("slow.module.", b), ["model", "slow"]),
        (lambda a, b: a | prefixed("slow.", b), ["top", "slow"]),
    ],
)
def test_a_file_with_two_sets_of_weights_asks_which(weights, hold, labels):
    torch.save(hold(*(sets := [weights, Net().state_dict()])), "w.pt")
    with pytest.raises(BenchError, match=f"several sets of weights: {', '.join(labels)}"):
        read("w.pt")
    assert all(same(read("w.pt", choice=c), one) for c, one in zip(labels, sets, strict=True))


def test_an_average_without_names_is_not_passed_over(weights):
    torch.save({"model": weights, "ema": {"shadow_params": list(Net().parameters())}}, "w.pt")
    with pytest.raises(BenchError, match="several sets of weights: model, ema"):
        read("w.pt")
    assert same(read("w.pt", choice="model"), weights)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p, w: p.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (lambda p, w: p.write_text("<!DOCTYPE html>"), "web page"),
        (lambda p, w: p.touch(), "is empty"),
        (lambda p, w: (torch.save(w, p), os.truncate(p, 900)), "cut short"),
        (lambda p, w: (save_file(w, p), os.truncate(p, 900)), "cut short"),
        (lambda p, w: torch.save({"model": Net()}, p), "is a pickled model"),
        (write_torchscript, "TorchScript"),
        (lambda p, w: p.write_bytes(pickle.dumps(w)), "`torch.save` with its defaults"),
        (lambda p, w: torch.save(w, p, pickle_protocol=4), "`torch.save` with its defaults"),
        (lambda p, w: torch.save({"epoch": 3}, p), "no state dict"),
        (lambda p, w: torch.save(nn.Linear(1, 1).state_dict(), p), "Missing.*features"),
        (lambda p, w: torch.save(w | {"fc.bias": w["fc.bias"] * np.nan}, p), "NaN in fc.bias"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_true_cause(weights, write, cause):
    write(Path("w.pt"), weights)
    with pytest.raises(BenchError, match=cause):
        read("w.pt")


def test_a_model_is_known_by_its_bytes_and_by_its_values(weights):
    models = task_of(weights).models
    save_file(prefixed("module.", weights), "copy.bin")
    original, copy = models.original(0), models.load(Path("copy.bin"), None)
    assert (copy.weights, copy.file) == (original.weights, "copy.bin")
    assert (
        copy.sha256 == hashlib.sha256(Path("copy.bin").read_bytes()).hexdigest() != original.sha256
    )
    with pytest.raises(BenchError, match=r"copy\.bin has the same weights as before\.pt"):
        task_of(retrained="copy.bin")
