"""Each method's defining property."""

import copy
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, failed
from torch import nn

from unlearnbench import Classifier, NotApplicable, evaluate, sgd
from unlearnbench.evaluation.method_inputs import forget_request
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.evaluation.support import supported_kinds
from unlearnbench.jobs.method_params import typed
from unlearnbench.jobs.registry import find_method
from unlearnbench.methods.cola import contrastive_loss
from unlearnbench.methods.random_label import relabel
from unlearnbench.methods.sfron import adaptive_mean
from unlearnbench.methods.shared import importance
from unlearnbench.methods.svd import projection
from unlearnbench.models.recipe import QUICK
from unlearnbench.models.training import WARM_UP
from unlearnbench.results.scorecard import Tuning
from unlearnbench.suites import PARAMS
from unlearnbench.suites import digits as digits_suite
from unlearnbench.system.files import read_toml
from unlearnbench.system.imports import METHODS, is_built_in, registered

NAMES = [name for name, points in registered(METHODS).items() if is_built_in(points[0])]
FOR_CLASSES = {name for name in NAMES if "classes" in supported_kinds(find_method(name).load())}
# On digits these forget with some seeds and not with others, as the leaderboard shows.
ERRATIC = {"rv", "svd", "neggrad"}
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


# cmf keeps a row for the forgotten class, so its FA stays high. It has tests of its own.
@pytest.mark.parametrize("name", sorted(FOR_CLASSES - {"original", "cmf"}))
def test_each_method_mostly_forgets_and_retains_at_the_digits_settings(name):
    assert any(forgets_and_retains(name, seed=n) for n in range(3 if name in ERRATIC else 1))


@pytest.mark.parametrize("train", ["head", "last-block"])
@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_mostly_forgets_and_retains_when_it_may_train_less(name, train):
    assert any(forgets_and_retains(name, seed=n, train=train) for n in range(3))


def test_each_suites_settings_fit_their_methods():
    for scope, methods in read_toml(PARAMS).items():
        for name, values in methods.items():
            method = find_method(name)
            if scope.endswith("/tuning"):
                assert Tuning.model_validate(values).objective
            else:
                assert typed(method, values, scope).keys() == values.keys()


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


@pytest.mark.parametrize(
    "name", ["finetune", "l1-sparse", "unsir", "sf", "excise", "cola", "hot-sgd", "scratch"]
)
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
        noise, labels = make("unsir", noise_steps=steps, noise_penalty=0).noise(model, request)
        return F.cross_entropy(model(noise), labels)

    assert error(40) > 2 * error(0)


def test_unsir_sums_its_penalty_over_each_noise_image(lend):
    """At the optimum, the error's gradient balances that of penalty x the sum of squares."""
    request = lend()[1]
    model = Classifier(nn.Flatten(), nn.Linear(192, 10))
    examples = request.retain[:256]
    method = make("unsir", noise_steps=600, noise_lr=0.03, noise_images=2)
    x, labels = method.noise(model, replace(request, retain=examples))
    spread, mean = torch.std_mean(examples.inputs())
    noise = ((x - mean) / spread).requires_grad_()
    F.cross_entropy(model(mean + spread * noise), labels, reduction="sum").backward()
    assert torch.allclose(noise.grad, 2 * method.noise_penalty * noise, atol=1e-3)


def test_ssd_only_shrinks(lend):
    model, request = lend()
    before, after = weights(model), weights(make("ssd", alpha=5).unlearn(model, request))
    assert (after.abs() <= before.abs()).all()
    assert 0 < (after != before).float().mean() < 0.5


def test_ssd_squares_the_gradient_of_each_batch_of_one_class(lend):
    model, request = lend()
    classes = [request.retain[request.retain.labels() == label][:8] for label in (0, 1)]

    def squared(images):
        loss = F.cross_entropy(model(images.inputs()), images.labels())
        return torch.autograd.grad(loss, model.head.weight)[0].square()

    found = make("ssd", batch_size=8).importance(model, classes[0] + classes[1], "classes")[-2]
    assert torch.allclose(found, sum(map(squared, classes)) / 2, rtol=1e-3, atol=1e-12)
    singly = sum(squared(classes[0][n : n + 1]) for n in range(8)) / 8
    assert torch.allclose(importance(model, classes[0], 1)[-2], singly, rtol=1e-3, atol=1e-12)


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


def test_cmf_ends_with_the_centred_class_means_of_its_final_features(lend):
    model, request = lend()
    make("cmf", lr=0.3, epochs=1.5).unlearn(model, request).eval().requires_grad_(False)
    both = request.forget + request.retain
    unit, labels = F.normalize(model.encoder(both.inputs())), both.labels()
    means = torch.stack([unit[labels == label].mean(0) for label in range(10)])
    cosines = F.normalize(unit - unit.mean(0)) @ F.normalize(means - unit.mean(0)).T
    assert torch.allclose(model(both.inputs()), cosines, atol=1e-4)


def test_cmf_moves_the_forgotten_features_away_from_their_own_mean(lend):
    def accuracies(**settings):
        metrics = evaluate("cmf", "digits", split="validation", params=settings).metrics
        return metrics["fa"], metrics["ra"]

    (fa_before, ra_before), (fa, ra) = accuracies(epochs=0), accuracies()
    assert fa < fa_before - 20 and ra > ra_before - 5


def test_the_contrastive_loss_follows_its_formula():
    features, labels = torch.randn(6, 4), [0, 0, 0, 1, 1, 2]
    scores = (F.normalize(features) @ F.normalize(features).T / 0.5).exp()

    def loss(i):
        others = [j for j in range(6) if j != i]
        same = [j for j in others if labels[j] == labels[i]]
        return -(scores[i, same] / scores[i, others].sum()).log().mean()

    expected = sum(map(loss, range(5))) / 5
    assert torch.allclose(contrastive_loss(features, torch.tensor(labels), 0.5), expected)
    alone = features[:1].requires_grad_()
    contrastive_loss(alone, torch.tensor([0]), 0.07).backward()
    assert not alone.grad.any()


def test_cola_collapses_the_retained_classes_and_drops_the_old_head(lend):
    def spread(model):
        features = model.eval().features(request.retain.inputs())
        return contrastive_loss(features, request.retain.labels(), 0.07)

    model, request = lend()
    model.head.weight.data.fill_(torch.nan)
    before = spread(model)
    make("cola", lr=0.01, epochs=4, align_epochs=0).unlearn(model, request)
    assert spread(model) < before - 0.1
    assert model.head.weight.isfinite().all()


@pytest.mark.parametrize("name", ["cmf", "cola", "scratch"])
def test_these_do_not_apply_to_a_head_alone(name):
    with pytest.raises(NotApplicable, match="--train=all"):
        evaluate(name, "digits", train="head")


def test_sfron_ascends_on_the_salient_weights_alone(lend):
    _, request = lend()
    request = replace(request, retain=request.retain[:1])
    start = Classifier(nn.Flatten(), nn.Linear(192, 10))
    # A retained image on which the model is certain has no gradient, so only the ascent is left.
    start.head.bias.data[request.retain.labels()] = 200
    method = make("sfron", epochs=1, weight_decay=0, threshold=1e14)  # leaves some weights out
    masks = torch.cat([mask.flatten() for mask in method.masks(start, request)])
    after = method.unlearn(copy.deepcopy(start), request)
    assert 0 < masks.sum() < (weights(start) != 0).sum() / 10
    assert torch.equal(weights(after) != weights(start), masks)
    assert loss_on(after, request.forget) > loss_on(start, request.forget)


def test_sfron_weighs_each_loss_by_its_inverse_root():
    losses = torch.tensor([1.0, 4.0], requires_grad=True)
    adaptive_mean(losses, 0.5).backward()
    assert losses.grad.tolist() == pytest.approx([2 / 3, 1 / 3])


def test_hot_sgd_is_excise_but_for_the_optimiser(lend, monkeypatch):
    settings = {"epochs": 1, "frozen": 0.4, "scales": (0.75, 1.0)}
    hot = make("hot-sgd", **settings)
    ours, theirs = hot.unlearn(*lend()), make("excise", **settings)
    monkeypatch.setattr(type(theirs), "optimizer", lambda _, p: sgd(p, 0.3, weight_decay=3e-3))
    assert torch.equal(weights(ours), weights(theirs.unlearn(*lend())))


@pytest.mark.parametrize("muon", [True, False])
def test_scratch_keeps_nothing_of_the_original(lend, muon):
    method = make("scratch", muon=muon, epochs=1)
    usual = method.unlearn(*lend()).state_dict()
    model, request = lend()
    for value in model.state_dict().values():
        value.fill_(7)
    assert all(
        map(torch.equal, method.unlearn(model, request).state_dict().values(), usual.values())
    )


def test_scratch_refuses_a_weight_that_it_cannot_reset(lend):
    model, request = lend()
    model.encoder.token = nn.Parameter(torch.ones(3))
    with pytest.raises(NotApplicable, match="encoder has no reset_parameters"):
        make("scratch").unlearn(model, request)


def test_scratch_has_the_optimiser_of_the_recipe():
    usual = make("scratch")
    assert usual.muon and usual.warm_up == WARM_UP
    for name in "lr", "filter_lr", "weight_decay":
        assert getattr(usual, name) == getattr(QUICK, name)
    on_digits = make("scratch", **read_toml(PARAMS)["digits"]["scratch"])
    assert on_digits.muon == bool(digits_suite.RECIPE.filter_lr)
