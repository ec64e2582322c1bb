"""The tuner: its search, what it saves, and what it survives."""

import json
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import pytest
import torch
from cards import make_card
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from support import cli, flat, write

from unlearnbench import BenchError, Search, evaluate, tune
from unlearnbench.api import as_plugin, make_plan
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.feature_cache import Activations
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.tuning.objective import assess
from unlearnbench.jobs.tuning.proposals import propose
from unlearnbench.jobs.tuning.saved import Trial, read_tuned
from unlearnbench.jobs.tuning.space import Axis, space_of
from unlearnbench.jobs.tuning.tune import trial_job
from unlearnbench.methods.finetune import Finetune
from unlearnbench.results.scorecard import CheckResult
from unlearnbench.suites.digits import DIGITS

CALLS = []


@dataclass(frozen=True)
class Lower:
    """It lowers the forgotten class's logit. Above 100 it also loses another class."""

    by: Annotated[float, Search(0.01, 1e4, stronger="higher")] = 0.1
    idle: Annotated[int, Search(1, 8)] = 2

    @torch.no_grad()
    def unlearn(self, model, request):
        CALLS.append(self)
        model.bias()[request.forget_classes] -= self.by
        model.bias()[0] -= max(0, self.by - 100)
        return model


@pytest.fixture(autouse=True)
def bias_is_free():
    """Let `Lower` pass the gate, and count its calls afresh."""
    CALLS.clear()
    write("limits.toml", "bsc = 0\nmbg = 0\nmbs = 0\nbias_gap = inf\ncost = inf")
    write("pyproject.toml", "[tool.unlearnbench]\nthresholds = 'limits.toml'")


def test_later_runs_take_the_tuned_settings_on_that_protocol_alone():
    assert not evaluate(Lower).passed
    tuned, card = tune(Lower, trials=6), evaluate(Lower)
    assert card.passed and card.method.params == tuned.settings
    assert card.method.explicit == {} and card.tuning.trials == 6
    for other in {"forget": ["5"]}, {"train": "head"}:
        card = evaluate(Lower, **other)
        assert (card.method.params["by"], card.tuning) == (0.1, None)
    assert evaluate(Lower, params={"by": 7}).method.params["by"] == 7
    assert evaluate(Lower(by=3)).tuning is None


def test_tuning_reads_no_test_image(digits, monkeypatch):
    read, start = set(), Activations.__init__

    def noting(self, network, task, index):
        read.update(index.tolist())
        start(self, network, task, index)

    monkeypatch.setattr(Activations, "__init__", noting)
    tune(Lower, trials=1, params={"by": 30}, require="recovery")
    assert read >= set(digits.task.roles["validation"].tolist())
    assert read.isdisjoint(digits.task.roles["test"].tolist())


def test_a_resumed_study_goes_on_as_if_it_had_not_stopped():
    whole = tune(Lower, trials=8, tuned=None)
    assert not Path("tuned").exists()
    CALLS.clear()
    resumed = [tune(Lower, trials=count) for count in (5, 8, 8)][-1]
    assert len(CALLS) == 8
    assert [t.settings for t in resumed.trials] == [t.settings for t in whole.trials]


def test_a_new_study_starts_from_the_last_best_and_adds_to_the_budget():
    first = tune(Lower, trials=6)
    second = tune(Lower, trials=1, seed=1)
    assert second.settings == first.settings and second.budget.trials == 7


def test_a_poor_trial_gets_no_audit_and_no_second_seed():
    tuned = tune(Lower, trials=6, require="recovery")
    notes = [trial.note for trial in tuned.trials]
    assert notes[0] == "forgets" and "recovery" in notes
    assert len(CALLS) == 6  # the audits took the model that was there
    CALLS.clear()
    tune(Lower, trials=10, seeds=2, tuned=None)
    assert 10 < len(CALLS) < 20


def test_what_the_user_sets_is_held_fixed():
    assert {t.settings["idle"] for t in tune(Lower, trials=8, params={"idle": 5}).trials} == {5}
    write("pyproject.toml", "[tool.unlearnbench.params.digits.biasshift]\nbeta = 9")
    assert "holds beta fixed" in flat(cli("tune", "--suite=digits", "--method=biasshift", code=1))


FRAGILE = """
import os, time
from dataclasses import dataclass

@dataclass
class Fragile:
    lr: float = 3000.0
    def unlearn(self, model, request):
        if self.lr > 2000: os._exit(3)
        if self.lr > 500: time.sleep(600)
        if self.lr > 200: raise ValueError("too hot")
        model.head.bias.data[request.forget_classes] -= self.lr
        return model
"""


def test_a_study_outlives_a_crash_a_hang_and_an_error(lbhr):
    write("fragile.py", FRAGILE)
    flags = "--method=fragile.py:Fragile", "--trials=4", "--time-limit=1"
    cli("tune", "--suite=digits", *flags)
    (file,) = Path("tuned").iterdir()
    tuned = read_tuned(file)
    for trial, cause in zip(tuned.trials, ["exit code 3", "time limit", "too hot"], strict=False):
        assert trial.outcome == "error" and cause in trial.note
    assert tuned.trials[3].outcome == "passes" and tuned.settings == tuned.trials[3].settings


def test_two_workers_share_the_trials_of_a_study(lbhr):
    cli("tune", "--suite=digits", "--method=biasshift,pe", "--trials=5", "--workers=2")
    (file,) = Path("tuned").iterdir()
    assert len({trial.settings["beta"] for trial in read_tuned(file).trials}) == 5


def test_a_cluster_gives_the_trials_of_this_process(lbhr):
    how = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with LocalCluster(n_workers=1, **how) as cluster:
        where = f"--scheduler={cluster.scheduler_address}"
        cli("tune", "--suite=digits", "--method=biasshift", "--trials=3", where)
    (file,) = Path("tuned").iterdir()
    there, here = read_tuned(file).trials, tune("biasshift", trials=3, tuned=None).trials
    assert [(t.settings, t.figures) for t in there] == [(t.settings, t.figures) for t in here]


def test_a_trial_over_the_ceiling_on_cost_is_shortened_and_never_saved(monkeypatch):
    @dataclass(frozen=True)
    class Slow(Lower):
        epochs: Annotated[float, Search(0.01, 10)] = 4

    def timed(call, device):
        return call(), 100 * CALLS[-1].epochs

    monkeypatch.setattr("unlearnbench.evaluation.unlearning.timed", timed)
    monkeypatch.setattr("unlearnbench.models.trained.estimate_seconds", lambda *_: 200)
    tuned = tune(Slow, trials=2, max_cost=0.5, params={"by": 30})
    assert tuned.trials[0].note == "--max-cost" and tuned.settings["epochs"] == 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trials": 0}, "from 1 to 1000"),
        ({"max_cost": float("nan")}, "above 0"),
        ({"split": "test"}, "validation split alone"),
        ({"method": "pe"}, "no setting to tune"),
        ({"method": Lower()}, "name or class"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(BenchError, match=cause):
        tune(**{"method": Lower} | options)


def test_a_damaged_file_is_named_and_kept():
    tune(Lower, trials=1)
    (file,) = Path("tuned").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"settings": {"bye": 1}}))
    with pytest.raises(BenchError, match=f"{file.name}.*did you mean 'by'"):
        evaluate(Lower)
    file.write_text("{")
    with pytest.raises(BenchError, match=file.name):
        tune(Lower, trials=1)
    assert file.read_text() == "{"


def test_ranges_are_inherited_widened_or_guessed():
    @dataclass(frozen=True)
    class Slower(Finetune):
        lr: float = 1e-7

    @dataclass
    class Plain:
        lr: float = 0.1
        momentum: float = 0.9
        steps: int = 3
        unlearn = Lower.unlearn

    lr = space_of(as_plugin(Slower), vars(Slower()))["lr"].search
    assert (lr.low, lr.high, lr.stronger) == (1e-7, 1, "higher")
    guessed = space_of(as_plugin(Plain), vars(Plain()))
    assert set(guessed) == {"lr", "momentum"} and guessed["momentum"].search.high < 1


@given(st.floats(-5.5, -0.5), st.sampled_from(["higher", "lower"]))
def test_bisection_finds_a_narrow_band_anywhere_in_six_decades(exponent, stronger):
    space, trials = {"x": Axis(Search(1e-6, 1, stronger=stronger), False)}, []
    for _ in range(7):
        settings = propose(space, [{"x": 1e-3}], trials, [])
        ratio = settings["x"] / 10**exponent
        if 1 / 1.3 <= ratio <= 1.3:
            return
        strength = "too strong" if (ratio > 1) == (stronger == "higher") else "too weak"
        trials.append(Trial(settings=settings, outcome="fails", value=2.0, strength=strength))
    pytest.fail(f"the band was missed: {trials}")


def test_where_no_strength_works_it_is_bisected_again_with_more_epochs():
    space, trials = space_of(as_plugin(Finetune), vars(Finetune())), []
    for _ in range(12):
        settings = propose(space, [{name: vars(Finetune())[name] for name in space}], trials, [])
        if settings["epochs"] > 3 and settings["lr"] < 0.02:
            return
        strength = "too strong" if settings["lr"] > 0.02 else "too weak"
        value = 2.9 - abs(settings["lr"] - 0.025) - (settings["epochs"] > 3) / 10
        trials.append(Trial(settings=settings, outcome="fails", value=value, strength=strength))
    pytest.fail(f"a weaker, longer run was not tried: {trials}")


def searched(space, start, measure, count):
    """Return a study's trials. `measure` gives the points kept and the points of harm."""
    trials = []
    while len(trials) < count:
        kept, harm = measure(**(settings := propose(space, [start], trials, [])))
        strength = "too strong" if harm > kept else "too weak" if kept else None
        points = {"kept": kept, "harm": harm, "idle": kept > 80, "value": 3 - (kept + harm) / 200}
        trials.append(Trial(settings=settings, outcome="fails", strength=strength, **points))
    return trials


RATE = Axis(Search(1e-6, 1, stronger="higher"), False)
OTHER = Axis(Search(1e-3, 1), False)


def test_the_step_is_longer_after_a_trial_that_had_no_effect():
    near, far = (
        searched({"x": RATE}, {"x": 1e-5}, lambda x, kept=kept: (kept, 0), 2)[1].settings["x"]
        for kept in (30, 95)
    )
    assert 1e-5 < near < far / 5


def test_a_strength_at_which_the_method_forgets_less_again_is_an_upper_bound():
    def measure(x):
        return (20 if x < 1e-3 else 0 if x < 2e-3 else 60), 0

    assert not all(trial.strength for trial in searched({"x": RATE}, {"x": 5e-4}, measure, 4))


def test_a_strength_whose_effect_levels_off_gives_way_to_the_next():
    space = {"x": RATE, "y": Axis(Search(1e-3, 1, stronger="higher"), False)}
    third = searched(space, {"x": 1e-5, "y": 0.01}, lambda x, y: (50, 0), 3)[2].settings
    assert third["x"] == 1e-5 and third["y"] > 0.01


def test_a_line_with_no_band_is_left_for_another_setting():
    def measure(x, y):  # harm sets in before the method has forgotten, unless y is high
        return 5 * (x < 1e-3), 4 * (x > 3e-4 and y < 0.05)

    trials = searched({"x": RATE, "y": OTHER}, {"x": 4e-4, "y": 0.01}, measure, 4)
    assert trials[-1].strength is None


def test_a_method_that_mends_its_harm_with_more_epochs_is_tried_stronger():
    def measure(x, epochs):
        return (50, 0) if x < 1e-3 else (0, 20 if epochs < 4 else 5 * (x < 1.5e-3))

    space = {"x": RATE, "epochs": Axis(Search(1, 4), False)}
    assert not all(
        trial.strength for trial in searched(space, {"x": 1e-3, "epochs": 1}, measure, 9)
    )


def test_a_trial_that_fails_only_an_audit_is_lengthened_as_it_is():
    space = {"x": RATE, "epochs": Axis(Search(1, 8), False)}
    weak = [(1e-4, 3.1, "too weak"), (1e-3, 3.2, "too weak"), (1e-2, 3.4, "too weak")]
    trials = [
        Trial(settings={"x": x, "epochs": 1}, outcome="fails", value=value, strength=strength)
        for x, value, strength in [*weak, (1e-1, 2.1, "too strong")]
    ]
    assert propose(space, [trials[0].settings], trials, []) == {"x": 1e-2, "epochs": 4}


def test_a_study_measures_its_references_once(monkeypatch):
    calls, measure = [], Evaluator.references
    monkeypatch.setattr(Evaluator, "references", lambda *given: calls.append(1) or measure(*given))
    tuned = tune(Lower, trials=3)
    assert len(calls) == 1
    assert tuned.trials[0].idle and tuned.trials[0].kept > 50 and not tuned.trials[0].harm


def test_an_undecided_accuracy_is_ranked_by_its_margin_but_does_not_pass():
    def trial(status, margin):
        check = CheckResult(group="forgets", name="fa", status=status, message="", margin=margin)
        return assess(make_card(checks=[check]))

    trials = [trial("inconclusive", -1), trial("fail", 1), trial("fail", 2), trial("pass", 0)]
    assert [one.outcome for one in trials] == ["fails", "fails", "fails", "passes"]
    assert all(worse.value < better.value for worse, better in pairwise(trials))
    assert trials[1].note == "forgets (cannot tell)"


def test_a_trial_is_judged_with_the_references_that_set_the_gates_allowances():
    run = GatedRun(make_plan("lbhr", "digits", None, {}))
    job = trial_job(run.jobs[0], run.gate, "classes")
    card = run.run(job, save=False).card
    assert job.audits == "none" and card.references.retrained


def test_images_are_audited_on_every_trial():
    tuned = tune("ssd", "digits-samples", trials=1, params={"dampening": 1e9, "images": 5})
    assert "leakage" in tuned.trials[0].note and tuned.trials[0].strength == "too weak"


def test_trials_rank_by_the_first_stage_that_they_fail():
    def value(**margins):
        groups = {"forgets": 1, "recovery": 0.1, "head-bias": 0.1} | margins
        checks = [
            CheckResult(group=g, name=g, status="fail" if m < 0 else "pass", message="", margin=m)
            for g, m in groups.items()
        ]
        return assess(make_card(checks=checks, required=["recovery"])).value

    worst_first = [
        *(value(forgets=-90), value(forgets=-0.1), value(recovery=-50), value(recovery=-0.1)),
        *(value(**{"head-bias": -900}), value(forgets=0), value(), value(recovery=0.5)),
    ]
    assert worst_first == sorted(set(worst_first))


def test_a_wider_allowance_for_noise_does_not_make_a_trial_better():
    def value(after, margin):
        check = CheckResult(
            group="fairness", name="fairness-drop", status="pass", message="", margin=margin
        )
        return assess(make_card(after, checks=[check])).value

    assert value((0, 89, 90, 91), margin=4) > value((0, 82, 90, 98), margin=9)


def test_a_suites_own_settings_carry_their_budget_and_other_settings_do_not():
    budget = "['digits/tuning']\nfinetune = { trials = 7, objective = 'a grid' }"
    suite = replace(DIGITS, params=write("params.toml", f"digits.finetune.epochs = 1\n{budget}"))
    assert evaluate("finetune", suite).tuning.trials == 7
    assert evaluate("finetune", suite, params={"epochs": 0.5}).tuning is None
    assert evaluate("finetune", suite, train="head").tuning is None


def test_an_entry_records_the_study_that_chose_its_settings():
    settings = tune("pr", trials=3).settings

    def budget(values):
        flags = [f"--param={name}={value}" for name, value in values.items()]
        cli("submit", "--suite=digits", "--method=pr", "--seeds=1", "--results=entries", *flags)
        next(Path("entries").rglob("*.json")).rename("last.json")
        return json.loads(Path("last.json").read_text())["scorecards"][0].get("tuning")

    assert budget(settings)["trials"] == 3
    assert budget(settings | {"alpha": 1.2345}) is None
