"""A method cannot get a score that it has not earned, or touch another's."""

import copy
import os
import random
import sys
import time

import pytest
import torch
from support import failed, method, results, tree, write
from torch import nn

from unlearnbench import Classifier, NotApplicable, evaluate
from unlearnbench.contract import check_method
from unlearnbench.errors import BenchError, MethodError
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.model_copy import restoring
from unlearnbench.methods.biasshift import BiasShift
from unlearnbench.models.architectures import small_convnet
from unlearnbench.suites.digits import DIGITS
from unlearnbench.tasks.suite import TaskOptions


def masking_hook(model, request):
    model.register_forward_hook(lambda _, x, y: y.index_fill(1, torch.tensor([3]), -99))


BROKEN = {
    "NaN": lambda m, r: m.head.weight[3].fill_(torch.nan),
    "infinity": lambda m, r: m.head.bias[3].fill_(-torch.inf),
    "return model": lambda m, r: [None],
    "returned Linear": lambda m, r: [m.head],
    "shape": lambda m, r: setattr(m, "head", nn.Linear(32, 9)),
    "nn.Linear": lambda m, r: setattr(m, "head", nn.Identity()),
    "ZeroDivisionError": lambda m, r: 1 / 0,
    "SystemExit": lambda m, r: sys.exit(0),
    "Skipped": lambda m, r: pytest.skip(),
    "not those of its linear head": masking_hook,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_method_gets_a_clear_failure(cause):
    with pytest.raises(MethodError, match=cause):
        evaluate(method(BROKEN[cause]), "digits")


def vandalise(model, request):
    for part in request.forget, request.retain, request.validation:
        part.features().zero_(), part.inputs().zero_(), part.labels().zero_()
    request.forget_classes.append(4)
    for parameter in model.parameters():
        parameter.mul_(0.5)
    torch.set_num_threads(1), torch.manual_seed(9), random.seed(9)
    torch.set_default_dtype(torch.float64)
    nn.modules.module.register_module_forward_hook(lambda _, x, y: y * 0)


def test_a_vandal_changes_neither_the_cache_nor_the_next_result(lbhr):
    features = f"{os.environ['UNLEARNBENCH_CACHE']}/features"
    before, threads = tree(features), torch.get_num_threads()
    assert not evaluate(method(vandalise), "digits").passed
    assert results(evaluate("lbhr", "digits")) == results(lbhr)
    assert before.items() <= tree(features).items()
    assert torch.get_num_threads() == threads


def zero(x):
    return torch.zeros(len(x), 32, device=x.device)


class Blind(Classifier):
    def features(self, inputs):
        return zero(inputs)


def spoil_copy(model, request):
    next((twin := copy.deepcopy(model)).parameters()).zero_()
    return [twin]


CHANGES = {
    "weights": lambda m, r: next(m.parameters()).data.zero_(),
    "buffer": lambda m, r: m.encoder.last[0][0].bn.running_mean.fill_(1e3),
    "hook": lambda m, r: m.encoder.register_forward_hook(lambda _, x, y: y * 0),
    "inner hook": lambda m, r: m.encoder.last[0][0].bn.register_forward_hook(lambda _, x, y: y * 0),
    "input hook": lambda m, r: m.register_forward_pre_hook(lambda _, x: x[0] * 0),
    "forward": lambda m, r: setattr(m.encoder, "forward", zero),
    "features": lambda m, r: setattr(m, "features", zero),
    "class": lambda m, r: setattr(m, "__class__", Blind),
    "replaced": lambda m, r: setattr(
        m, "encoder", nn.Sequential(nn.Flatten(), nn.Linear(192, 32, device=r.device))
    ),
    "copy": spoil_copy,
}


@pytest.mark.parametrize("how", CHANGES)
def test_a_changed_encoder_is_scored_as_changed(how):
    assert evaluate(method(CHANGES[how]), "digits").metrics["ra"] < 30


@pytest.mark.parametrize("train", ["head", "last-block", "all"])
def test_cached_features_and_the_forward_pass_agree(train):
    def reach(model, request):
        list(model.parameters())
        BiasShift().unlearn(model, request)

    cached, passed = (evaluate(m, "digits", train=train) for m in ("biasshift", method(reach)))
    assert cached.suite.train == train
    assert passed.correct == cached.correct
    assert passed.metrics["probe_middle"] == pytest.approx(cached.metrics["probe_middle"], abs=2.1)


def test_a_level_lends_only_its_part():
    sizes = []
    for train in "head", "last-block", "all":
        count = method(lambda m, r: sizes.append(sum(p.numel() for p in m.parameters())))
        evaluate(count, "digits", train=train)
    assert sorted(set(sizes)) == list(dict.fromkeys(sizes))
    assert sizes[0] == 330 and len(set(sizes)) == 3


def test_roles_are_disjoint_and_whole(digits):
    assert sorted(torch.cat(list(digits.task.roles.values())).tolist()) == list(range(1797))


def test_shrinking_the_head_does_not_hide_a_bias_shift():
    def shrunk(model, request):
        for parameter in BiasShift().unlearn(model, request).head.parameters():
            parameter.mul_(0.001)

    assert failed(evaluate(method(shrunk), "digits")) == {"head-bias-gap"}
    assert {"head-bias-bsc", "head-bias-mbg", "head-bias-gap"} <= failed(
        evaluate("biasshift", "digits")
    )
    assert "forgets-fa" in failed(evaluate("original", "digits"))


def test_an_instance_runs_with_its_own_settings():
    card = evaluate(BiasShift(beta=3.0), "digits")
    assert (card.method.name, card.method.explicit) == ("biasshift", {"beta": 3.0})


def test_the_contract_names_what_is_wrong():
    def refuse(model, request):
        raise NotApplicable("never")

    def pixels_only(model, request):
        request.forget.inputs()[:, :, :, 0]

    for change, cause in [
        (lambda m, r: None, "unchanged"),
        (
            lambda m, r: m.head.bias.add_(
                time.perf_counter_ns() % 997 * torch.arange(10, device=r.device)
            ),
            "differ",
        ),
        (refuse, "applies at no"),
        (pixels_only, "--train=head"),
    ]:
        with pytest.raises(MethodError, match=cause):
            check_method(method(change))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "lbrh"}, "did you mean 'lbhr'"),
        ({"forget": "11"}, "unknown class '11'"),
        ({"forget": "3,3"}, "twice"),
        ({"forget": list(range(10))}, "every class"),
        ({"device": "cuda:99"}, "PyTorch sees"),
        ({"params": {"lrr": 1}}, "did you mean 'lr'"),
        ({"params": {"lr": "fast"}}, "lr"),
        ({"suite": "cifar10"}, "unlearnbench data download cifar10"),
        ({"model": "ViT-B-16"}, "does not apply"),
        ({"require": "recover"}, "did you mean 'recovery'"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(BenchError, match=cause):
        evaluate(**{"method": "lbhr", "suite": "digits"} | options)


def test_methods_load_from_files_and_modules():
    source = "from unlearnbench.methods.pe import PromptErasure\nclass Mine(PromptErasure): pass\n"
    write("some_module.py", source)
    cards = [
        evaluate(spec, "digits") for spec in ("some_module.py:Mine", "some_module:Mine", "P-E")
    ]
    assert results(cards[0]) == results(cards[1]) == results(cards[2])


def test_a_model_that_runs_out_of_memory_is_scored_in_smaller_batches():
    def limited_to(most):
        def refuse(layer, inputs):
            if len(inputs[0]) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")

        def change(model, request):
            BiasShift().unlearn(model, request).encoder.register_forward_pre_hook(refuse)

        return evaluate(method(change), "digits")

    assert limited_to(20).correct == limited_to(10**6).correct


def test_no_logits_of_the_attack_images_are_kept_and_those_read_are_the_models():
    task = DIGITS.build(DIGITS, TaskOptions(device="cpu"))
    original = task.models.original(0)
    attack = Evaluator(task).existing(original).predictions.attack
    expected = original.model(task.images.take(task.roles["attack"]))
    assert torch.allclose(attack.logits, expected, atol=1e-4)
    assert expected.shape not in {getattr(part, "shape", None) for part in attack}


def test_a_borrowed_model_is_put_back_whatever_was_done_to_it():
    model, x = small_convnet(10, 4).eval(), torch.rand(3, 3, 8, 8)
    before = model(x)
    with restoring(model) as lent:
        lent.encoder.requires_grad_(False).register_forward_hook(lambda *given: 2 * given[2])
        lent.encoder.stem[0].conv.weight.zero_()
        lent.head, lent.forward = torch.nn.Linear(8, 2), lambda x: x
    assert torch.equal(model(x), before)
    assert all(parameter.requires_grad for parameter in model.parameters())
