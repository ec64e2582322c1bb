"""Forget sets of images and subjects."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import write

from unlearnbench import BenchError, NotApplicable, evaluate
from unlearnbench.jobs.registry import find_suite
from unlearnbench.suites.digits_samples import DIGITS_SAMPLES
from unlearnbench.tasks.samples import Coins
from unlearnbench.tasks.suite import TaskOptions


@given(st.integers(0, 1000), st.integers(2, 10))
def test_a_subjects_images_share_their_coin_and_wrong_labels_are_wrong(seed, classes):
    pool, units = torch.arange(100, 1100), torch.arange(1000) // 5
    coins = Coins("subjects", torch.arange(100), pool, units, "test")
    for mask in coins.heads(seed), coins.mislabelled:
        assert (mask.view(-1, 5) == mask[::5, None]).all()
    assert 0.35 < coins.heads(seed).float().mean() < 0.65
    labels = torch.arange(1100) % classes
    changed = coins.with_wrong_labels(labels, classes) != labels
    assert torch.equal(changed[pool], coins.mislabelled) and changed.sum() == 300


def test_tuning_has_other_coins_than_scoring():
    test, validation = (
        DIGITS_SAMPLES.build(DIGITS_SAMPLES, TaskOptions(split=split))
        for split in ("test", "validation")
    )
    for seed in range(3):
        agree = (test.forget.heads(seed) == validation.forget.heads(0)).float().mean()
        assert 0.4 < agree < 0.6


def test_a_method_never_sees_the_other_side_of_the_pool():
    task, seen = DIGITS_SAMPLES.build(DIGITS_SAMPLES, TaskOptions()), []

    class Spy:
        supports = ("images",)

        def unlearn(self, model, request):
            splits = request.forget, request.retain, request.validation
            seen[:] = [{x.numpy().tobytes() for x in split.inputs().cpu()} for split in splits]
            assert request.forget.forgotten().all() and not request.retain.forgotten().any()
            assert (request.kind, request.forget_classes) == ("images", [])
            return model

    evaluate(Spy, "digits-samples")
    coins, heads = task.forget, task.forget.heads(0)
    inside, outside = (
        {x.numpy().tobytes() for x in task.images.take(coins.pool[side]).cpu()}
        for side in (heads, ~heads)
    )
    assert seen[0] == inside
    assert outside.isdisjoint(set().union(*seen))


def test_a_method_for_classes_does_not_apply():
    with pytest.raises(NotApplicable, match="does not support forgetting images"):
        evaluate("lbhr", "digits-samples")


@pytest.fixture
def people(shapes):
    """The example's images, with a person for each ten of a split, and one in both splits."""
    rows = (shapes / "data/labels.csv").read_text().splitlines()
    names = ["ann" if n < 6 or n in (400, 401) else f"p{n // 10}" for n in range(480)]
    table = [
        f"{rows[0]},person",
        *(f"{row},{name}" for row, name in zip(rows[1:], names, strict=True)),
    ]
    labels = write("people.csv", "\n".join(table)).absolute()
    text = (shapes / "table.toml").read_text().replace("data/labels.csv", str(labels))
    suite = find_suite(str(write("people.toml", f"{text}subject = 'person'\nfolder = '{shapes}'")))[
        1
    ]
    return lambda **options: suite.build(suite, TaskOptions(**options))


def test_a_forgotten_subject_is_in_no_other_role(people):
    task = people(forget_subjects=("Ann",))
    subjects = task.images.dataset.subjects
    found = {role: int((subjects[index] == "ann").sum()) for role, index in task.roles.items()}
    assert found == {"fit": 6, "validation": 0, "attack": 0, "test": 0}
    assert set(subjects[task.forget.forgotten(task.images, 0)]) == {"ann"}
    assert "ann" not in subjects[task.forget.retained(task.images)]
    assert (task.protocol.kind, task.protocol.forget) == ("subjects", ["ann"])
    assert people(forget_subjects=(str(write("who.txt", "ann\n")),)).protocol == task.protocol


def test_subjects_may_be_in_several_files_and_a_missing_one_is_named(people):
    files = str(write("a.txt", "ann")), str(write("b.txt", "p3"))
    assert people(forget_subjects=files).protocol.forget == ["ann", "p3"]
    with pytest.raises(BenchError, match=r"cannot read people\.txt"):
        people(forget_subjects=("people.txt",))


def test_a_subject_with_a_comma_needs_a_file(people):
    write("people.csv", Path("people.csv").read_text().replace(",ann", ',"Lee, Ann"'))
    with pytest.raises(BenchError, match="splits 'Lee, Ann' at its comma"):
        people(forget_subjects=("Lee", "Ann"))
    file = str(write("a.txt", "Lee, Ann"))
    assert people(forget_subjects=(file,)).protocol.forget == ["Lee, Ann"]


def test_listed_images_make_a_protocol_of_their_own_in_any_order(people):
    ids = [
        people(forget_images=str(write("ids.txt", text))).protocol.id
        for text in ("1\n2", "2.png\r\n1", "1\n3")
    ]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n\nnone.png", r"ids\.txt, line 3: there is no image 'none\.png'"),
        ("1\n2\n1.png", r"line 3.*line 1"),
        ("1\n470", "is in the test split, so the original was not trained on it"),
        ("\n".join(map(str, np.arange(0, 320, 4))), "to forget a whole class, use --forget"),
    ],
)
def test_a_list_that_cannot_be_forgotten_names_the_cause(people, text, cause):
    with pytest.raises(BenchError, match=cause):
        people(forget_images=str(write("ids.txt", text)))
