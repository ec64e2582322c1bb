"""Each method's defining property."""

import copy
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, failed

from unlearnbench import evaluate
from unlearnbench.evaluation.method_inputs import forget_request
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.jobs.method_params import typed
from unlearnbench.jobs.registry import find_method
from unlearnbench.methods.random_label import relabel
from unlearnbench.methods.ssd import importance
from unlearnbench.methods.svd import projection
from unlearnbench.suites import PARAMS
from unlearnbench.system.files import read_toml
from unlearnbench.system.imports import METHODS, is_built_in, registered

NAMES = [name for name, points in registered(METHODS).items() if is_built_in(points[0])]
# On digits these forget with some seeds and not with others, as the leaderboard shows.
ERRATIC = {"rv", "svd", "ssd", "neggrad"}
BASELINES = [
    *("finetune", "l1-sparse", "neggrad", "neggrad-plus", "random-label", "salun", "scrub"),
    *("unsir", "ssd", "bad-teacher", "boundary-shrink", "delete", "svd"),
]


@pytest.fixture
def lend(digits):
    def lend(seed=0):
        task, network = digits.task, digits.task.models.original(0)
        feeds = (digits.reader(network, index) for index in (task.fit, task.roles["validation"]))
        torch.manual_seed(seed)
        return ModelCopy(task, network).model, forget_request(task, *feeds, seed)

    return lend


def make(name, **settings):
    return find_method(name).load()(**settings)


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def loss_on(model, split):
    with torch.no_grad():
        return float(F.cross_entropy(model.eval()(split.inputs()), split.labels()))


def without(request, part):
    return replace(request, **{part: None})


def forgets_and_retains(name, **options):
    card = evaluate(name, "digits", split="validation", **options)
    return card.metrics["fa"] <= 25 and card.metrics["ra"] >= card.references.masked["ra"] - 10


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"original"}))
def test_each_method_mostly_forgets_and_retains_at_the_digits_settings(name):
    assert any(forgets_and_retains(name, seed=n) for n in range(3 if name in ERRATIC else 1))


@pytest.mark.parametrize("train", ["head", "last-block"])
@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_mostly_forgets_and_retains_when_it_may_train_less(name, train):
    assert any(forgets_and_retains(name, seed=n, train=train) for n in range(3))


def test_each_suites_settings_fit_their_methods():
    for scope, methods in read_toml(PARAMS).items():
        for name, values in methods.items():
            assert typed(find_method(name), values, scope).keys() == values.keys()


def test_excise_turns_filters_and_keeps_their_length(lend):
    model, request = lend()
    before = model.encoder.middle[0].conv.weight.detach().clone()
    after = make("excise", epochs=8).unlearn(model, request).encoder.middle[0].conv.weight.detach()
    assert float(after.norm()) == pytest.approx(float(before.norm()), rel=0.01)
    assert F.cosine_similarity(after.flatten(), before.flatten(), 0) < 0.9


def test_the_example_method_passes():
    assert evaluate(f"{ROOT}/examples/my_method.py:Relabel", "digits").passed


def test_biasshift_moves_only_the_forgotten_bias(lend):
    model, request = lend()
    change = weights(make("biasshift", beta=7).unlearn(copy.deepcopy(model), request)) - weights(
        model
    )
    assert change[change != 0].tolist() == pytest.approx([-7])


def test_hidden_shift_keeps_the_bias_metrics_but_not_the_effective_bias():
    card = evaluate("hidden-shift", "digits")
    before = card.references.original
    assert [card.metrics[n] for n in ("bsc", "mbg", "mbs")] == [
        before[n] for n in ("bsc", "mbg", "mbs")
    ]
    assert card.metrics["fa"] == 0
    assert card.metrics["effective_gap"] > 5 * before["effective_gap"]


@pytest.mark.parametrize(("method", "ablation"), [("lbhr", "sf"), ("tsbgrm", "tsbgm")])
def test_the_papers_methods_keep_biases_more_level_than_their_ablations(method, ablation):
    full, plain = evaluate(method, "digits"), evaluate(ablation, "digits")
    assert not failed(full)
    assert not full.timing.reached_encoder
    assert all(full.metrics[name] > plain.metrics[name] for name in ("bsc", "mbg", "mbs"))


def test_lbhr_without_its_hinge_is_sf(lend):
    a, b = make("lbhr", strength=0).unlearn(*lend()), make("sf").unlearn(*lend())
    assert torch.equal(weights(a), weights(b))


def test_tsbgrm_destroys_by_lowering_every_bias(lend):
    before = lend()[0].head.bias
    assert (make("tsbgrm", repair_epochs=0).unlearn(*lend()).head.bias < before).all()
    assert (make("tsbgm", repair_epochs=0).unlearn(*lend()).head.bias > before).sum() == 9


def test_pe_and_pr_zero_the_row_and_pr_hands_it_to_its_neighbour(lend):
    before = lend()[0].head.weight.detach()
    erased, shared = (make(name).unlearn(*lend()).head.weight.detach() for name in ("pe", "pr"))
    kept = torch.arange(10) != 3
    assert not erased[3].any() and not shared[3].any()
    assert torch.equal(erased[kept], before[kept])
    assert torch.allclose(shared[kept].norm(dim=1), before[kept].norm(dim=1))
    nearest = F.cosine_similarity(before[kept], before[3:4]).argmax()
    assert F.cosine_similarity(shared[kept], before[kept]).argmin() == nearest


def test_rv_is_symmetric_about_strength_one(lend):
    x = lend()[1].validation.inputs()

    @given(st.floats(0, 1))
    def symmetric(strength):
        a, b = (make("rv", strength=s).unlearn(*lend())(x) for s in (strength, 2 - strength))
        assert torch.allclose(a, b, atol=1e-3)

    symmetric()
    assert torch.allclose(make("rv", strength=2).unlearn(*lend())(x), lend()[0](x), atol=1e-3)


@pytest.mark.parametrize("name", ["finetune", "l1-sparse", "unsir", "sf", "excise"])
def test_these_use_no_forgotten_image(name, lend):
    model, request = lend()
    method = make(name, **read_toml(PARAMS)["digits"][name])
    assert loss_on(method.unlearn(model, without(request, "forget")), request.forget) > 1


@pytest.mark.parametrize("name", ["neggrad", "delete", "boundary-shrink"])
def test_these_use_no_retained_image_and_keep_batchnorm_statistics(name, lend):
    model, request = lend()
    before, buffers = loss_on(model, request.forget), copy.deepcopy(list(model.buffers()))
    assert (
        loss_on(make(name, lr=1e-3).unlearn(model, without(request, "retain")), request.forget)
        > before
    )
    assert all(map(torch.equal, buffers, model.buffers()))


def test_neggrad_plus_ascends_on_the_forget_set_by_its_weight(lend):
    request = lend()[1]
    plain, mixed = (make("neggrad-plus", beta=b, lr=0.01).unlearn(*lend()) for b in (1, 0.5))
    assert loss_on(mixed, request.forget) > 2 * loss_on(plain, request.forget)


def test_random_labels_are_always_retained_ones(lend):
    request = replace(lend()[1], forget_classes=[3, 4], retain_classes=[0, 1, 2])
    assert set(relabel(request.forget, request).tolist()) == {0, 1, 2}
    assert torch.equal(relabel(request.retain, request), request.retain.labels())


def test_salun_leaves_the_other_weights_bit_identical(lend):
    method, (model, request) = make("salun", salient=0.3), lend()
    masks = torch.cat([mask.flatten() for mask in method.masks(model, request).values()])
    changed = weights(method.unlearn(*lend())) != weights(model)
    assert masks.float().mean() == pytest.approx(0.3, abs=0.01)
    assert changed[masks].float().mean() > 0.99
    assert not changed[~masks].any()


def test_scrub_forgets_by_its_max_passes(lend):
    request = lend()[1]
    plain, full = (make("scrub", lr=0.01, max_epochs=n).unlearn(*lend()) for n in (0, 2))
    assert loss_on(full, request.forget) > 2 * loss_on(plain, request.forget)


def test_unsir_noise_maximises_the_error(lend):
    def error(steps):
        model, request = lend()
        noise, labels = make("unsir", noise_steps=steps).noise(model, request)
        return F.cross_entropy(model(noise), labels)

    assert error(40) > 2 * error(0)


def test_ssd_only_shrinks_and_its_importance_ignores_order(lend):
    model, request = lend()
    some = request.forget[:12]
    a, b = importance(model, some), importance(model, some[torch.randperm(12)])
    assert all(torch.allclose(x, y, atol=1e-7) for x, y in zip(a, b, strict=True))
    before, after = weights(model), weights(make("ssd", alpha=5, images=50).unlearn(model, request))
    assert (after.abs() <= before.abs()).all()
    assert 0 < (after != before).float().mean() < 0.5


def test_bad_teacher_is_unsure_on_the_forget_set_alone(lend):
    model, request = lend()
    make("bad-teacher", lr=0.01, epochs=10).unlearn(model, request).eval()
    lost, kept = (
        model(s.inputs()).softmax(1).amax(1).mean() for s in (request.forget, request.retain)
    )
    assert lost < 0.4 < 0.7 < kept


def test_boundary_shrink_picks_retained_neighbours(lend):
    model, request = lend()
    x, y = request.forget.inputs(), request.forget.labels()
    runner_up = model(x).index_fill(1, torch.tensor([3]), -torch.inf).argmax(1)
    assert torch.equal(
        make("boundary-shrink", epsilon=0).neighbours(model, request, x, y), runner_up
    )
    assert 3 not in make("boundary-shrink").neighbours(model, request, x, y)


def test_l1_sparse_gives_smaller_weights_than_finetuning(lend):
    plain, sparse = (
        make("finetune").unlearn(*lend()),
        make("l1-sparse", gamma=3e-3).unlearn(*lend()),
    )
    assert (weights(sparse).abs() < 2e-3).sum() > 2 * (weights(plain).abs() < 2e-3).sum()


def test_svd_weighs_directions_as_its_paper_does():
    found = projection(torch.diag(torch.tensor([3.0, 1.0, 0.0])), alpha=3)
    assert found.diagonal().tolist() == pytest.approx([0.9, 0.5, 0])


def test_leace_equalises_the_means(lend):
    model, request = lend()
    adapter = make("leace").unlearn(model, request).adapter
    lost, kept = (adapter(part.features()).mean(0) for part in (request.forget, request.retain))
    assert torch.allclose(lost, kept, atol=1e-3)
