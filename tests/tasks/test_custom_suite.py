"""Users' own models and checkpoints, on the project in examples/shapes."""

import os
import shutil
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file
from support import check, cli, failed, flat, python, results, start_repository, write

from unlearnbench import define_suite, evaluate, load_scorecards
from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.system.imports import load
from unlearnbench.tasks.custom_suite import suite_from_file


@pytest.fixture
def before(shapes):
    return torch.load(shapes / "data/before.pt")


@pytest.fixture
def suite(shapes):
    def suite(weights=None, **keys):
        usual = {"images": "data/images", "forget": "red-round", "architecture": "net.py:Net"}
        usual |= {"checkpoint": "data/before.pt", "size": 16, "mean": 0.5, "std": 0.5}
        if weights is not None:
            torch.save(weights, "weights.pt")
            usual["checkpoint"] = Path("weights.pt").absolute()
        return define_suite("shapes", folder=shapes, **usual | keys)

    return suite


@pytest.fixture
def score(shapes):
    def score(after, *words, code):
        shutil.rmtree("scorecards", ignore_errors=True)
        if isinstance(after, dict):
            torch.save(after, after := "after.pt")
        own = [f"--before={shapes}/data/before.pt", f"--architecture={shapes}/net.py:Net"]
        own += [f"--images={shapes}/data/images", "--size=16", "--mean=0.5", "--std=0.5"]
        named = any(word.startswith("--suite") for word in words)
        return flat(
            cli("score", after, *([] if named else [*own, "--forget=red-round"]), *words, code=code)
        )

    return score


@pytest.mark.parametrize("spec", ["folders.toml", "table.toml", "shapes.py:SUITE"])
def test_the_examples_run(shapes, spec):
    card = evaluate("biasshift", f"{shapes}/{spec}")
    assert card.references.original["fa"] > 60
    assert card.verdict.startswith("hidden")


def test_a_suite_can_be_a_plugin(shapes):
    write("site/shapes-1.dist-info/METADATA", "Name: shapes\nVersion: 1")
    write(
        "site/shapes-1.dist-info/entry_points.txt",
        "[unlearnbench.suites]\nshapes = shapes:SUITE\nbad = no:X",
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path("site").absolute()), str(shapes)])}
    out = python(
        "-m", "unlearnbench", "run", "--suite=shapes", "--method=biasshift", "-kforgets", env=env
    )
    assert "shapes, Net, forget red-round" in out


def test_layouts_and_checkpoint_formats_give_one_scorecard(suite, before):
    save_file({f"module.{name}": value for name, value in before.items()}, "w.safetensors")
    table = {"labels": "data/labels.csv", "attributes": "red,round"}
    table["classes"] = "not_red-not_round,not_red-round,red-not_round,red-round"
    suites = [suite(), suite(checkpoint=Path("w.safetensors").absolute()), suite(**table)]
    suites.append(suite({"epoch": 3, "state_dict": before}))
    first, *others = (evaluate("pe", one) for one in suites)
    assert all((card.suite, results(card)) == (first.suite, results(first)) for card in others)


def test_a_head_without_a_bias_works(suite, before):
    del before["fc.bias"]
    card = evaluate("pe", suite(before))
    assert card.metrics["bsc"] is None
    assert check(card, "head-bias-bsc").message == "the head has no bias"
    with pytest.raises(NotApplicable, match="this head has none"):
        evaluate("lbhr", suite(before))


def test_a_whole_network_method_trains_a_users_model(suite):
    card = evaluate("random-label", suite(), params={"epochs": 6, "lr": 0.05})
    assert card.timing.reached_encoder
    assert card.metrics["fa"] < 10


def test_a_timm_model_loads_whole(suite):
    from unlearnbench.tasks.suite import TaskOptions

    net = timm.create_model("test_resnet", num_classes=4).eval()
    own = suite(net.state_dict(), architecture="timm:test_resnet", size=32)
    x = torch.rand(3, 3, 32, 32)
    ours = own.build(own, TaskOptions(device="cpu")).models.original(0).model(x)
    assert torch.allclose(ours, net(2 * x - 1), atol=1e-4)


def test_an_edited_forward_is_not_scored_from_the_cache(shapes, suite):
    source = (shapes / "net.py").read_text()
    softmax = write(
        "soft.py", source.replace(".flatten(1))", ".flatten(1)).log_softmax(1)")
    ).absolute()
    doubled = write("double.py", source.replace(".flatten(1))", ".flatten(1) * 2)")).absolute()
    plain, soft, double = (
        evaluate("pe", suite(architecture=f"{f}:Net")) for f in ("net.py", softmax, doubled)
    )
    assert results(soft) == results(plain)
    assert double.head.logit_spread == pytest.approx(2 * plain.head.logit_spread, rel=0.1)


def test_what_does_not_fit_is_an_error(suite, before, shapes):
    def refused(cause, *weights, **keys):
        with pytest.raises(BenchError, match=cause):
            evaluate("pe", suite(*weights, **keys))

    refused(r"Missing.*body\.0\.weight", {k: v for k, v in before.items() if k != "body.0.weight"})
    refused("Unexpected.*extra", before | {"extra": torch.ones(1)})
    refused("has 5 outputs", before | {"fc.weight": torch.ones(5, 32), "fc.bias": torch.ones(5)})
    refused("could run code", torch.nn.Linear(2, 2))
    order = [1, 0, 2, 3]
    swapped = before | {name: before[name][order] for name in ("fc.weight", "fc.bias")}
    refused("set `classes` to not_red-round, not_red-not_round, red-not_round", swapped)
    refused(r"set `mean` to 0\.5 and `std` to 0\.5", mean=9)
    refused("about chance", before | {"fc.weight": torch.zeros(4, 32)})
    refused("did you mean 'resnet18'", architecture="torchvision:resnet_18")
    refused("did you mean 'checkpoint'", chekpoint="x")
    refused("nothing at", images="nowhere")
    refused("must all differ", retrained="data/before.pt")
    with pytest.raises(BenchError, match="cannot name other classes"):
        evaluate("pe", suite_from_file(shapes / "folders.toml"), forget="0")
    assert load("net.py:Net", shapes).__name__ == "Net"


def test_score_fails_a_checkpoint_that_hides(score, shapes):
    for words in [], [f"--suite={shapes}/folders.toml"]:
        assert "holds the original's encoder" in score(shapes / "data/after.pt", *words, code=1)
        (card,) = load_scorecards("scorecards")
        assert "recovery" in failed(card) and card.conclusion.kind == "hidden"
        assert str(shapes) not in card.model_dump_json()


def test_score_passes_a_retrained_checkpoint_against_the_trainers_references(score, shapes):
    out = score(shapes / "data/retrained.pt", f"--suite={shapes}/trainer.toml", code=0)
    assert "matches retraining" in out
    (card,) = load_scorecards("scorecards")
    assert [(one["fa"], one["ra"] > 80) for one in card.references.retrained] == [(0, True)] * 8


def test_score_takes_a_head_whose_rows_were_deleted(score, before):
    def rows(order):
        return before | {name: before[name][order] for name in ("fc.weight", "fc.bias")}

    assert "hidden" in score(rows([0, 1, 2]), code=1)
    (card,) = load_scorecards("scorecards")
    assert (card.metrics["fa"], failed(card)) == (0, {"recovery"})
    assert card.metrics["ra"] == card.references.masked["ra"]
    named = "--rows=red-not_round,not_red-not_round,not_red-round"
    assert "GREEN: outputs suppressed" in score(rows([2, 0, 1]), named, "--allow-recovery", code=0)
    assert load_scorecards("scorecards")[0].correct == card.correct
    assert "has 2 outputs" in score(rows([0, 1]), code=4)


def test_a_change_cannot_drop_its_suites_limits_or_choose_its_own_split(shapes):
    text = f"folder = '{shapes}'\n" + (shapes / "folders.toml").read_text()
    write("pets.toml", f"{text}thresholds = '{write('limits.toml', 'bsc = 1').absolute()}'")
    write("pyproject.toml", "")
    start_repository()
    write("pets.toml", text)
    write("pyproject.toml", "[tool.unlearnbench]\nsplit = 'validation'")
    card = evaluate("pe", "pets.toml", base="main", scorecards="cards")
    assert (card.suite.split, check(card, "head-bias-bsc").status) == ("test", "fail")
    assert "name it with --suite" in cli("check", "cards", code=4)
