"""A method's result, written in the user's own format and read by plain PyTorch."""

import copy
import json
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from projects import Net, drawn, scaled, task_of
from safetensors.torch import load_file, save_file
from support import tree
from torch import nn
from torch.nn.utils import prune

from unlearnbench import Classifier
from unlearnbench.errors import BenchError
from unlearnbench.models.custom_trainer import CustomTrainer

IMAGES = (scaled(drawn(2, seed=9)[0]) + 1) / 2


def changed(task, level="all", adapter=True):
    """Return a result in which all that may change has changed, and its logits on IMAGES."""
    original = task.models.original(0)
    whole = original.model.encoder
    parts = {"head": (whole, nn.Identity()), "all": (nn.Identity(), whole)}
    frozen, part = parts.get(level) or original.halves
    width = original.head().in_features
    result = Classifier(
        copy.deepcopy(part), original.head(), nn.Linear(width, width) if adapter else None
    )
    with torch.no_grad():
        for parameter in result.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        return result.eval(), result(frozen(IMAGES))


def logits_of(weights, net=None):
    (net := net or Net()).load_state_dict(weights, strict=True)
    return net.eval()(2 * IMAGES - 1)


@pytest.mark.parametrize("level", ["head", "last-block", "all"])
def test_the_file_gives_the_results_logits(level):
    task = task_of(before := Net().state_dict())
    result, expected = changed(task, level)
    task.models.save(result, level, Path("after.pt"))
    after = torch.load("after.pt")
    assert torch.allclose(logits_of(after), expected, atol=1e-4)
    assert torch.allclose(
        task.models.load(Path("after.pt"), None).model(IMAGES), expected, atol=1e-4
    )
    trained = {name.rpartition(".")[0] for name in before if not before[name].equal(after[name])}
    last = {"fc", "features.3"}
    assert trained == {"head": {"fc"}, "last-block": last}.get(
        level, {"features.0", "features.1", *last}
    )


def test_the_nesting_stays_and_what_would_keep_the_knowledge_goes():
    weights, other = Net().half().state_dict(), Net().state_dict()
    state = {f"model.{k}": v for k, v in weights.items()} | {
        f"slow.{k}": v for k, v in other.items()
    }
    state["criterion.weight"] = torch.ones(4)
    optimizer = torch.optim.Adam(Net().parameters()).state_dict()
    content = {"epoch": 3, "mean": torch.ones(3, 1, 1), "state_dict": state}
    task = task_of(
        content | {"optimizer_states": [optimizer], "ema": other}, weights="state_dict.model"
    )
    result, expected = changed(task)
    task.models.save(result, "all", Path("after.ckpt"))
    after = torch.load("after.ckpt")
    assert list(after) == list(content)
    assert [(k, v.dtype) for k, v in after["state_dict"].items()] == [
        (k, v.dtype) for k, v in state.items()
    ]
    for prefix in "model.", "slow.":
        found = {name: after["state_dict"][prefix + name] for name in weights}
        assert torch.allclose(logits_of(found), expected, atol=0.01)


def test_a_pruned_file_loads_into_the_pruned_net():
    prune.l1_unstructured((net := Net()).fc, "weight", 0.5)
    task = task_of(net.state_dict())
    result, expected = changed(task)
    task.models.save(result, "all", Path("after.pt"))
    assert torch.allclose(logits_of(torch.load("after.pt"), net), expected, atol=1e-4)


def test_shards_become_a_folder_of_the_same_shards():
    weights = Net().state_dict()
    where = {name: f"{name.partition('.')[0]}.safetensors" for name in weights}
    for shard in set(where.values()):
        save_file({k: v for k, v in weights.items() if where[k] == shard}, shard)
    Path("w.index.json").write_text(json.dumps({"weight_map": where}))
    task = task_of(checkpoint="w.index.json")
    for _ in range(2):  # the second replaces the first
        result, expected = changed(task)
        task.models.save(result, "all", Path("after"))
    after = {name: load_file(f"after/{shard}")[name] for name, shard in where.items()}
    assert torch.allclose(logits_of(after), expected, atol=1e-4)
    assert torch.allclose(task.models.native(Path("after"))(2 * IMAGES - 1), expected, atol=1e-4)
    Path("after/notes.txt").touch()
    for path, cause in ("after", "notes.txt, which would be lost"), (".", "is an input"):
        with pytest.raises(BenchError, match=cause):
            task.models.save(result, "all", Path(path))


def test_outputs_that_the_data_does_not_cover_keep_their_rows():
    task = task_of(before := Net(7).state_dict(), outputs=[5, 0, 2, 3])
    result, expected = changed(task, "head")
    task.models.save(result, "head", Path("after.safetensors"))
    after = load_file("after.safetensors")
    assert torch.allclose(logits_of(after, Net(7))[:, [5, 0, 2, 3]], expected, atol=1e-4)
    assert torch.equal(after["fc.weight"][[1, 4, 6]], before["fc.weight"][[1, 4, 6]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: setattr(m, "adapter", nn.Tanh()), r"\(Tanh\) is not linear"),
        (lambda m: setattr(m, "adapter", nn.Linear(54, 54)), "needs a bias"),
        (lambda m: m.encoder.register_forward_hook(lambda *a: 9 * a[2]), "added a hook"),
        (lambda m: m.encoder.net.features.append(nn.Conv2d(6, 6, 1)), "added.*features.6"),
    ],
)
def test_what_cannot_be_folded_is_refused_and_nothing_is_written(change, cause):
    task = task_of(Net(bias=False).state_dict())
    result, _ = changed(task, adapter=False)
    task.models.save(result, "all", Path("after.pt"))
    files = tree(".")
    change(result)
    with pytest.raises(BenchError, match=cause):
        task.models.save(result, "all", Path("after.pt"))
    assert tree(".") == files


def test_no_input_is_overwritten_under_any_name():
    torch.save(Net().state_dict(), "retrained.pt")
    task = task_of(Net().state_dict(), retrained="retrained.pt")
    Path("link.pt").symlink_to("before.pt")
    for name in "before.pt", "link.pt", "retrained.pt":
        with pytest.raises(BenchError, match="is an input"):
            task.models.save(changed(task)[0], "all", Path(name))


def test_another_network_among_the_weights_is_refused_before_any_method_runs():
    weights = {f"net.{k}": v for k, v in Net().state_dict().items()}
    task = task_of(weights | {"teacher.weight": torch.ones(4, 9)})
    with pytest.raises(BenchError, match=r"teacher\.weight.*could keep"):
        task.models.check_output(Path("after.pt"))


def exported(task, level="all"):
    result, expected = changed(task, level)
    task.models.save(result, level, Path("after.pt"))
    return torch.load("after.pt", weights_only=False), expected


def test_the_named_set_is_exported_even_if_another_equals_it(capsys):
    weights = Net().state_dict()
    after, expected = exported(task_of({"model": weights, "best": weights}, weights="best"))
    assert torch.allclose(logits_of(after["best"]), expected, atol=1e-4)
    assert capsys.readouterr().err.endswith("forgotten: model\n")


def test_only_the_original_must_hold_the_named_set():
    with pytest.raises(BenchError, match=r"no set of weights named 'ema'.*as model"):
        task_of({"model": Net().state_dict()}, weights="ema")
    torch.save(plain := Net().state_dict(), "plain.pt")
    models = task_of({"ema": Net().state_dict()}, weights="ema").models
    assert models.native(Path("plain.pt")).fc.weight.equal(plain["fc.weight"])


class Mirrored(dict):
    """Holds each item as an attribute too, as EasyDict does."""

    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


class Slotted(dict):
    __slots__ = ("note",)


def test_settings_keep_their_class_and_lose_only_their_matrices(capsys):
    slotted, matrix = Slotted(rate=1), torch.ones(4, 4)
    slotted.note = "kept"
    content = Mirrored(
        model=Mirrored(**Net().state_dict()),
        meta=Mirrored(classes=["a"], confusion=matrix),
        args=Namespace(rate=2, centres=matrix),
        history=defaultdict(list, loss=[1.0]),
        slotted=slotted,
        teacher=nn.Linear(3, 3).state_dict(),
    )
    after, expected = exported(task_of(content))
    assert type(after) is type(after.model) is type(after.meta) is Mirrored
    for weights in after["model"], vars(after.model):
        assert torch.allclose(logits_of(weights), expected, atol=1e-4)
    assert after["meta"] == vars(after.meta) == {"classes": ["a"]}
    assert after["args"] == Namespace(rate=2)
    assert (after["history"]["loss"], after["history"]["new"]) == ([1.0], [])
    assert (after["slotted"], after["slotted"].note) == ({"rate": 1}, "kept")
    assert "teacher" not in after | vars(after)
    assert capsys.readouterr().err.endswith(": meta.confusion, args.centres, teacher\n")


class OwnAttributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


def test_a_dictionary_that_is_its_own_attributes_keeps_no_old_weights():
    content = OwnAttributes(model=Net().state_dict(), config=OwnAttributes(rate=1))
    after, expected = exported(task_of(content))
    assert after.config.rate == 1
    assert torch.allclose(logits_of(after.model), expected, atol=1e-4)


def test_a_trainer_is_refused_only_if_its_extra_state_matters():
    def train(model, data, seed):
        model.gain = 1 + 9 * seed
        return model

    task = task_of(WithState().state_dict(), architecture=WithState)
    trainer = CustomTrainer(train, task.models.save.__self__, torch.arange(8))
    assert trainer.reference(0).model.encoder.net.gain == 1
    with pytest.raises(BenchError, match="needs what `get_extra_state` returns"):
        trainer.reference(1)


def test_safetensors_names_what_it_cannot_hold(capsys):
    task = task_of({"epoch": 3, "model": Net().state_dict()})
    task.models.save(changed(task)[0], "all", Path("after.safetensors"))
    assert capsys.readouterr().err.endswith("alone: epoch\n")


class Aliased(Net):
    def __init__(self):
        super().__init__()
        self.whole = nn.Sequential(self.features, nn.Flatten(), self.fc)

    def forward(self, x):
        return self.whole(x)


class WithState(Net):
    gain = 1

    def get_extra_state(self):
        return {"gain": self.gain}

    def set_extra_state(self, state):
        self.gain = state["gain"]

    def forward(self, x):
        return super().forward(self.gain * x)


@pytest.mark.parametrize("level", ["head", "last-block", "all"])
@pytest.mark.parametrize(
    ("kind", "head"), [(Aliased, None), (Aliased, "whole.2"), (WithState, None)]
)
def test_a_net_may_have_aliases_and_extra_state(kind, head, level):
    (net := kind().eval()).gain = 3
    task = task_of(net.state_dict(), architecture=kind, head=head)
    assert torch.allclose(task.models.original(0).model(IMAGES), net(2 * IMAGES - 1), atol=1e-4)
    after, expected = exported(task, level)
    assert torch.allclose(logits_of(after, kind()), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
@pytest.mark.parametrize("dim", [0, 1, None])
@pytest.mark.parametrize("wrap", [nn.utils.parametrizations.weight_norm, nn.utils.weight_norm])
def test_a_head_with_weight_norm_gets_the_new_rows_and_keeps_its_others(wrap, dim):
    def make():
        wrap((net := Net(5)).fc, dim=dim)
        return net

    task = task_of(before := make().state_dict(), architecture=make, outputs=[0, 1, 2, 3])
    result, _ = changed(task, "head", adapter=False)
    result.head.weight.detach()[0] = 0  # a row with no direction
    task.models.save(result, "head", Path("after.pt"))
    found = logits_of(torch.load("after.pt"), make())
    expected = result(task.models.original(0).model.encoder(IMAGES))
    assert torch.allclose(found[:, :4], expected, atol=1e-4)
    assert torch.allclose(found[:, 4], logits_of(before, make())[:, 4], atol=1e-4)


@pytest.mark.parametrize("wrap", [nn.utils.parametrizations.spectral_norm, nn.utils.spectral_norm])
def test_a_head_with_a_computed_weight_is_refused_before_any_method_runs(wrap):
    def make():
        wrap((net := Net()).fc)
        return net

    task = task_of(make().state_dict(), architecture=make)
    with pytest.raises(BenchError, match="computes the weight of its head 'fc'"):
        task.models.check_output(Path("after.pt"))


class Tempered(Net):
    def forward(self, x):
        return super().forward(x) / 2


class WithProbe(Net):
    def __init__(self):
        super().__init__()
        self.probe = nn.Linear(4, 4)

    def forward(self, x):
        self.probe(logits := super().forward(x))
        return logits


@pytest.mark.parametrize(
    ("kind", "cause"), [(Tempered, "temperature"), (WithProbe, "of 'fc', so name")]
)
def test_outputs_that_are_not_the_heads_get_their_true_cause(kind, cause):
    with pytest.raises(BenchError, match=cause):
        task_of(kind().state_dict(), architecture=kind)
