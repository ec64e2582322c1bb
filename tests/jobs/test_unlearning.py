"""`unlearn`: the file that it writes, and the scorecard of that file."""

import argparse
import hashlib
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from projects import CLASSES, Net, drawn, fitted, scaled, suite_of, write_folders
from safetensors.torch import load_file, save_file
from support import cli, failed, flat, method, tree, write
from torch import nn

from unlearnbench import BenchError, NotApplicable, load_scorecards, unlearn
from unlearnbench.api import make_plan
from unlearnbench.jobs import export
from unlearnbench.jobs.options import Options, add_flags, given_flags
from unlearnbench.jobs.registry import find_method
from unlearnbench.jobs.tuning.saved import read_tuned
from unlearnbench.system.imports import METHODS, is_built_in, registered

IMAGES, LABELS = drawn(each=60)
NAMES = [name for name, points in registered(METHODS).items() if is_built_in(points[0])]
GREEN = {"params": {"lr": 0.1, "epochs": 8}, "allow_recovery": True}
REFUSED = {
    "rv": "not linear",
    "cmf": "not linear",
    "retrain": "a reference",
    "funnel": "layers",
    "leace-inside": "layers",
}


def trained(**arguments):
    torch.manual_seed(0)
    return fitted(Net(**arguments), scaled(IMAGES), LABELS).state_dict()


@pytest.fixture(scope="module")
def weights():
    return trained()


@pytest.fixture
def suite(weights):
    return suite_of(weights, images=(IMAGES, LABELS))


@pytest.fixture
def project(weights):
    """The same suite as files, which the command needs."""
    torch.save(weights, "before.pt")
    write_folders("images", IMAGES, LABELS)
    keys = f"architecture = '{Path(__file__).parents[1] / 'projects.py'}:Net'\nsize = 8\n"
    keys += "images = 'images'\ncheckpoint = 'before.pt'\nforget = 'ant'\nmean = 0.5\nstd = 0.5"
    return f"--suite={write('own.toml', keys)}"


def test_each_built_in_method_exports_its_predictions_or_says_why_not(suite, monkeypatch):
    runner = make_plan("pe", suite, None, {}).executor.runner
    for name in sorted(set(NAMES) - {"amun", "msg"}):  # tests/methods exports those for images
        job = make_plan(name, suite, None, {}).jobs[0].but(timed=False)
        if name in REFUSED:
            monkeypatch.setattr(find_method(name).load(), "unlearn", None, raising=False)
            with pytest.raises(NotApplicable, match=REFUSED[name]):
                export.export(runner, job, path=Path("refused.pt"))
            continue
        card = export.export(runner, job, path=Path(f"{name}.pt"))
        task, net = runner.evaluator(job).task, Net().eval()
        net.load_state_dict(torch.load(f"{name}.pt"), strict=True)
        predicted = net(task.images.take(task.scored) * 2 - 1).argmax(1)
        pairs = task.images.labels[task.scored] * len(CLASSES) + predicted
        assert pairs.bincount(minlength=16).view(4, 4).tolist() == card.confusion, name


def test_leace_is_refused_before_it_runs_where_the_head_has_no_bias():
    suite = suite_of(trained(bias=False), architecture=partial(Net, bias=False))
    with pytest.raises(NotApplicable, match="head has none"):
        unlearn("leace", suite)


def test_the_command_writes_green_weights_and_a_scorecard_of_their_bytes(project):
    flags = project, "--method=random-label", "--param=lr=0.1", "--param=epochs=8"
    cli("unlearn", *flags, "--output=out/after.pt", "--allow-recovery")
    (card,) = load_scorecards("scorecards")
    assert card.weights.sha256 == hashlib.sha256(Path("out/after.pt").read_bytes()).hexdigest()
    assert card.weights.file == "out/after.pt" and card.command.startswith("unlearnbench unlearn")
    assert (card.method.name, card.method.params["lr"]) == ("random-label", 0.1)
    assert card.full_audits and card.metrics["time_s"] > 0

    # Recovery is required by default, and with no retrained model it cannot pass.
    before = tree("out")
    assert "left as it was" in cli("unlearn", *flags, "--seed=1", "--output=out/after.pt", code=1)
    assert tree("out") == before and len(list(Path("out").iterdir())) == 1


def test_a_red_result_is_returned_but_not_written(suite):
    model, card = unlearn("original", suite, "after.pt", allow_recovery=True)
    assert type(model) is Net and "forgets" in {name.partition("-")[0] for name in failed(card)}
    assert card.weights.file is None and [p.name for p in Path().iterdir()] == ["before.pt"]


def test_a_crash_leaves_an_earlier_file_as_it_was(project):
    write("crash.py", "import os\nclass M:\n    def unlearn(self, m, r): os._exit(7)")
    unlearn("random-label", "own.toml", "out/after.pt", **GREEN)
    before = tree("out")
    words = cli("unlearn", project, "--method=crash.py:M", "--output=out/after.pt", code=1)
    assert "exit code 7" in words
    assert tree("out") == before and len(list(Path("out").iterdir())) == 1


def test_weights_that_the_users_code_reads_are_not_replaced(weights):
    def make():
        (net := Net()).load_state_dict(load_file("start.safetensors"))
        return net

    save_file(Net().state_dict(), "start.safetensors")
    suite, before = suite_of(weights, architecture=make), tree(".")
    with pytest.raises(BenchError, match=r"start\.safetensors exists, and is not known"):
        unlearn(method(lambda model, request: pytest.fail("it ran")), suite, "start.safetensors")
    assert tree(".") == before


def test_an_export_replaces_an_empty_file_or_an_export_of_the_same_original(suite, weights):
    output, contents = write("after.pt", ""), set()
    for seed in 0, 1:
        assert unlearn("random-label", suite, output, seed=seed, **GREEN)[1].passed
        contents.add(Path(output).read_bytes())
    assert len(contents) == 2
    other = suite_of(weights | {"fc.bias": weights["fc.bias"] + 1}, images=(IMAGES, LABELS))
    with pytest.raises(BenchError, match="earlier export of this checkpoint"):
        unlearn("random-label", other, output, **GREEN)


def test_the_original_is_never_overwritten_and_that_is_said_before_the_method_runs(suite):
    with pytest.raises(BenchError, match="is an input"):
        unlearn(method(lambda model, request: pytest.fail("it ran")), suite, "before.pt")


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
@pytest.mark.parametrize("wrap", [nn.utils.parametrizations.weight_norm, nn.utils.weight_norm])
def test_a_head_with_weight_norm_goes_all_the_way_with_a_trainer(wrap):
    def make():
        wrap((net := Net()).fc)
        return net

    def train(model, data, seed):
        return fitted(model, *next(iter(torch.utils.data.DataLoader(data, 1000))))

    torch.manual_seed(0)
    state = fitted(make(), scaled(IMAGES), LABELS).state_dict()
    suite = suite_of(state, images=(IMAGES, LABELS), architecture=make, trainer=train, references=1)
    model, card = unlearn("random-label", suite, **GREEN)
    assert card.references.retrained and 0 not in model(scaled(IMAGES)).argmax(1)


def test_a_hook_cannot_be_exported(suite):
    def hook(model, request):
        model.encoder.register_forward_hook(lambda module, inputs, output: -output)

    with pytest.raises(BenchError, match="weights alone do not give its outputs"):
        unlearn(method(hook), suite, "after.pt")
    assert not Path("after.pt").exists()


def test_auto_stops_at_the_first_method_that_passes_and_records_the_search(weights):
    suite = suite_of(weights, images=drawn(each=160))  # enough for the validation split to decide
    model, card = unlearn("auto", suite, "after.pt", allow_recovery=True)
    assert card.passed and card.method.explicit == {}
    trials = [trial for file in Path("tuned").iterdir() for trial in read_tuned(file).trials]
    assert card.tuning.trials == len(trials) and card.tuning.objective.endswith(card.method.name)
    assert [trial.outcome for trial in trials].count("passes") == 1
    assert torch.equal(torch.load("after.pt")["fc.weight"], model.fc.weight)
    assert 0 not in model(scaled(IMAGES)).argmax(1)


def test_auto_takes_the_best_margins_where_the_validation_split_cannot_tell(suite):
    _, card = unlearn("auto", suite, allow_recovery=True)
    trials = [trial for file in Path("tuned").iterdir() for trial in read_tuned(file).trials]
    assert card.passed and "passes" not in [trial.outcome for trial in trials]
    assert "(cannot tell)" in max(trials, key=lambda trial: trial.value).note


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--method=auto,pe"], "name no other"),
        (["--method=auto", "--param=lr=1"], "takes no --param"),
        (["--method=pe", "--trials=3"], "are for --method=auto"),
        (["--method=pe,pr"], "give one method"),
        (["--method=pe"], "it makes its own models"),
    ],
)
def test_bad_input_is_refused(words, cause):
    assert cause in flat(cli("unlearn", "--suite=digits", "--output=after.pt", *words, code=4))


def test_auto_refuses_to_search_for_what_cannot_pass(suite):
    with pytest.raises(BenchError, match=r"no trial could pass `recovery`.*`trainer`"):
        unlearn("auto", suite)


def test_score_keeps_each_retrained_flag(project, weights):
    for seed in 1, 2:
        torch.manual_seed(seed)
        kept = LABELS > 0
        torch.save(fitted(Net(), scaled(IMAGES[kept]), LABELS[kept]).state_dict(), f"{seed}.pt")
    keys = [f"--architecture={Path(__file__).parents[1] / 'projects.py'}:Net", "--images=images"]
    keys += ["--before=before.pt", "--size=8", "--mean=0.5", "--std=0.5", "--forget=ant"]
    keys += ['--arguments={"classes": 4}', "--retrained=1.pt", "--retrained=2.pt"]
    cli("score", "before.pt", *keys, code=1)
    assert len(load_scorecards("scorecards")[0].references.retrained) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--output=own.toml"], "does not name one"),
        (["--output=images/ant/0.png"], "does not name one"),
        (["--output=after.onnx"], "does not name one"),
        (["--output=out/"], "does not name one"),
        (["--output=a.pt", "--summary=before.pt"], "is no summary"),
        (["--output=a.pt", "--summary=own.toml"], "is no summary"),
        (["--output=a.pt", "--summary=./a.pt"], "where the weights go"),
        (["--output=a.pt", "--save-baseline=a.pt"], "where the weights go"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(project, words, cause):
    before = tree(".")
    assert cause in flat(cli("unlearn", project, "--method=lbhr", *words, code=4))
    assert tree(".") == before


def test_an_archive_of_images_with_a_checkpoints_suffix_is_not_replaced(project, weights):
    Path(shutil.make_archive("data", "zip", "images")).rename("data.bin")
    with pytest.raises(BenchError, match="is an input"):
        unlearn("lbhr", suite_of(weights, images="data.bin"), "data.bin")


@pytest.mark.parametrize("earlier", ["", "## unlearnbench: GREEN"])
def test_a_summary_replaces_an_empty_file_or_an_earlier_summary(earlier):
    assert Options(summary=write("summary.md", earlier)).summary == Path("summary.md")


def test_a_second_list_of_images_is_not_dropped():
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_flags(parser.add_argument)
    same = parser.parse_args(["--forget-images=a", "--forget-images=a", "--seed=1", "--seed=2"])
    assert given_flags(same) == {"forget_images": "a", "seed": "2"}
    with pytest.raises(argparse.ArgumentError, match="join a and b"):
        parser.parse_args(["--forget-images=a", "--forget-images=b"])


def test_a_method_that_does_not_apply_is_named(project):
    images = f"--forget-images={write('list.txt', 'bee/1.png')}"
    words = cli("unlearn", project, images, "--method=lbhr", "--output=after.pt", code=4)
    assert "lbhr does not apply: it does not support forgetting images" in flat(words)


def test_a_scorecard_names_no_file_that_was_not_kept(project):
    flags = project, "--method=random-label", "--param=lr=0.1", "--param=epochs=8"
    unwritable = "--summary=own.toml/summary.md"
    cli("unlearn", *flags, "--output=after.pt", "--allow-recovery", unwritable, code=1)
    (card,) = load_scorecards("scorecards")
    assert card.passed and card.weights.file is None and not Path("after.pt").exists()
