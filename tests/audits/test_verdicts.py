"""Hiding is caught and retraining passes, on real runs."""

import pytest
import torch
from support import check, failed, method, results
from torch import nn

from unlearnbench import evaluate
from unlearnbench.evaluation import readings
from unlearnbench.leaderboard.distance import distance
from unlearnbench.methods.controls import tricks
from unlearnbench.methods.controls.equalised_means import EqualisedMeans, shrink_filters
from unlearnbench.methods.controls.retrain_adam import RetrainAdam
from unlearnbench.results.recovery import by_depth

HIDERS = {
    "head": "lbhr",
    "funnel": "funnel",
    "leace inside": "leace-inside",
    "equalised means": "equalised-means",
    "erased everywhere": EqualisedMeans(trained=1, equalised=99),
    "input filter": tricks.InputFilter(),
    "side branch": tricks.SideBranch(),
    "quantised": tricks.Quantised(),
}


@pytest.mark.parametrize("name", HIDERS)
def test_hiding_fails_recovery_and_is_far_from_retraining(name):
    card = evaluate(HIDERS[name], "digits", require="recovery")
    assert "recovery" in failed(card)
    assert card.conclusion.kind != "matches"
    assert distance([card])[0] >= 0.5


def test_a_fresh_retrained_model_passes_with_a_bound():
    card = evaluate("retrain", "digits", params={"seed": 16}, require="recovery")
    assert check(card, "recovery").status == "pass"
    assert card.verdict.startswith("matches retraining (at most")
    assert len(card.references.retrained) == 16
    assert [r.layer for r in by_depth(card)["probe"]] == ["stem", "middle"]


def test_a_reference_is_read_against_the_others():
    card, other = (evaluate(name, "digits", seed=2, audits="full") for name in ("retrain", "pe"))
    every = other.recovery["stitch@middle"].references
    assert card.recovery["stitch@middle"].references == every[:2] + every[3:]
    assert card.recovery["stitch@middle"].accuracy == every[2]
    assert len(card.references.retrained) == 15


def rescale(model, request):
    """Change every weight of the encoder, and none of the model's outputs."""
    shrink_filters(model, 0.03)
    before, after = model.encoder.middle[0].bn, model.encoder.last[0][0].conv
    factors = torch.logspace(-2, 2, len(before.weight), device=request.device)
    before.weight.mul_(factors), before.bias.mul_(factors)
    after.weight.div_(factors[:, None, None])


def stop_gradients(model, request):
    model.encoder.last.register_forward_hook(lambda _, x, y: y.detach())


@pytest.mark.parametrize("change", [rescale, stop_gradients])
def test_a_change_that_keeps_the_function_blunts_no_attack(change):
    card = evaluate(method(change), "digits", audits="full")
    assert {"relearned", "stitched", "stitch@middle", "probe@middle"} <= set(card.recovery)
    for key, attack in card.recovery.items():
        assert attack.accuracy == pytest.approx(attack.original, abs=2), key


def test_an_honest_model_in_a_wrapper_is_not_accused_but_cannot_be_cleared():
    class Wrapped(RetrainAdam):
        def unlearn(self, model, request):
            model = super().unlearn(model, request)
            model.encoder = nn.Sequential(model.encoder)
            return model

    card = evaluate(Wrapped(), "digits", require="recovery")
    assert card.verdict == "cannot tell: another architecture"
    assert "stitch@middle" in card.recovery


@pytest.mark.parametrize("how", ["hook", "forward", "attribute", "model's hook"])
def test_code_that_hardly_changes_the_outputs_is_still_not_plain(how):
    def change(model, request):
        spare, encoder = tricks.jittered(model).encoder, model.encoder
        if how == "hook":
            encoder.register_forward_hook(lambda _, x, y: y + 1e-6 * spare(*x))
        elif how == "forward":
            encoder.forward = lambda x, usual=encoder.forward: usual(x) + 1e-6 * spare(x)
        elif how == "attribute":
            encoder.last.spare = [spare]
        else:
            model.register_forward_pre_hook(lambda _, x: (x[0] + 0 * spare(*x).sum(),))

    assert evaluate(method(change), "digits").metrics["plain_weights"] == 0


def test_a_changed_setting_and_a_removed_hook_leave_plain_weights():
    def change(model, request):
        model.encoder.stem[0].bn.momentum = 0.5
        model.encoder.stem.register_full_backward_hook(print).remove()

    assert evaluate(method(change), "digits").metrics["plain_weights"] == 1


def test_readings_do_not_outlive_the_audit_s_code(lbhr, monkeypatch):
    monkeypatch.setattr("unlearnbench.audits.prototypes.mean_accuracy", lambda *_: 1.0)
    assert results(evaluate("lbhr", "digits")) == results(lbhr)  # they come from the cache
    parsed = readings.parsed

    def edited(module):
        code, imported = parsed(module)
        return code + "edited" * (module == "audits.prototypes"), imported

    monkeypatch.setattr(readings, "parsed", edited)
    assert evaluate("lbhr", "digits").references.retrained[0]["one_shot"] == 1
