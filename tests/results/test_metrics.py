"""Each statistic against SciPy, scikit-learn or a case worked by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, special, stats
from sklearn import metrics as sk
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import KernelCenterer

from unlearnbench.audits import attacks, membership, similarity
from unlearnbench.results import accuracy, verdict
from unlearnbench.results.head_bias import guessed, head_metrics
from unlearnbench.results.noise import STUDENT
from unlearnbench.results.scorecard import Group, Head

SEEDS = st.integers(0, 10**6)


def blobs(seed, count=300, spread=1.5):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    points = random.normal(size=(3, 6))[labels] + spread * random.normal(size=(count, 6))
    return torch.from_numpy(points), torch.from_numpy(labels)


def test_accuracy_metrics_by_hand():
    after, before = np.array([0.0, 90, 80, 40]), np.array([98.0, 92, 30, 50])
    found = accuracy.accuracy_metrics(after, before, np.array([True, False, False, False]))
    expected = {"fa": 0, "ra": 70, "rs": 62 / 3, "rs_gain": 50 / 3, "rs_loss": 4}
    assert found == pytest.approx(expected | {"worst_drop": 10, "dp": 0.9, "dp_retained": 0.5})


def test_head_metrics_by_hand_with_an_even_count():
    bias, forgotten = [-3.0, -1.0, 0.5, 1.5], np.array([True, True, False, False])
    head = Head(
        bias=bias,
        original_bias=None,
        effective_bias=[0.0, 0.0, 1.0, 1.0],
        row_length=None,
        logit_spread=2.0,
    )
    assert head_metrics(head, forgotten) == pytest.approx(
        {"bsc": 1 / 4, "mbg": special.expit(-2.5), "mbs": special.expit(-3.5), "bias_gap": 1.5}
        | {"effective_gap": 0.5, "leak_bias": 100, "leak_effective": 100}
    )


def test_guessing_among_ties_is_chance():
    assert guessed(np.zeros(10), np.arange(10) < 3) == pytest.approx(30)


def test_flow_by_hand():
    found = accuracy.flow(np.array([[0, 1, 3], [0, 4, 0], [0, 0, 4]]), "abc", np.arange(3) == 0)
    assert found == {"a": {"c": 75, "b": 25}}


def test_bootstrap_is_paired_and_matches_scipy():
    random = np.random.default_rng(1)
    before = random.random(1200) < 0.7
    after = before | (random.random(1200) < 0.3)
    ours = accuracy.intervals(after, before, [600, 600], np.array([True, False]))

    def scipy(statistic, *samples):
        return stats.bootstrap(
            samples, statistic, paired=True, method="percentile", rng=0
        ).confidence_interval

    shift = scipy(lambda a, b: 100 * abs(a.mean() - b.mean()), after[600:], before[600:])
    assert ours["rs"] == pytest.approx(shift, abs=0.35)
    assert ours["fa"] == pytest.approx(scipy(lambda a: 100 * a.mean(), after[:600]), abs=0.35)


@given(st.lists(st.booleans(), min_size=1))
def test_bits_survive_packing(bits):
    assert accuracy.unpack(accuracy.pack(np.array(bits)), len(bits)).tolist() == bits


@given(SEEDS)
def test_membership_statistics_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    scores = np.round(np.r_[random.normal(0.7, 1, 150), random.normal(0, 1, 250)], 1)
    truth, (inside, outside) = np.arange(400) < 150, torch.from_numpy(scores).split([150, 250])
    false, true, _ = sk.roc_curve(truth, scores, drop_intermediate=False)
    assert membership.auc(inside, outside) == pytest.approx(sk.roc_auc_score(truth, scores))
    assert membership.true_positives(inside, outside) == pytest.approx(
        100 * true[false <= 0.01].max()
    )


def test_confidence_and_output_distance_match_scipy():
    (a, labels), (b, _) = blobs(0), blobs(1)
    p, q = special.softmax(a.numpy(), 1), special.softmax(b.numpy(), 1)
    assert membership.confidence(a, labels).numpy() == pytest.approx(
        special.logit(p[range(300), labels])
    )
    distances = list(map(spatial.distance.cityblock, p, q))
    assert similarity.output_distance(a, b) == pytest.approx(np.mean(distances) / 2)


def test_cka_matches_the_kernel_form():
    x, y = blobs(0)[0], blobs(1)[0]
    k, m = (KernelCenterer().fit_transform((z @ z.T).numpy()).ravel() for z in (x, y))
    assert similarity.cka(x, y) == pytest.approx(1 - spatial.distance.cosine(k, m))


@given(SEEDS)
def test_discriminant_and_mean_accuracy_match_scikit_learn(seed):
    x, y = blobs(seed, 600)
    (ours,) = attacks.discriminate(x[:300], y[:300], x[300:], (1e-9,), 3)
    theirs = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(x[:300], y[:300]).predict(x[300:])
    assert ours.tolist() == theirs.tolist()
    expected = 100 * sk.balanced_accuracy_score(y[300:500], theirs[:200])
    assert attacks.mean_accuracy(ours[:200], y[300:500]) == pytest.approx(expected)


def test_recalibration_undoes_a_shift_and_a_scale():
    labels = torch.arange(300) % 3
    logits = 3 * torch.eye(3)[labels] + blobs(0, spread=1)[0][:, :3] * 0.3
    hidden = logits * torch.tensor([1e-3, 1, 1]) - torch.tensor([25, 0, 0])
    assert not (hidden.argmax(1) == 0).any()
    assert attacks.mean_accuracy(attacks.recalibrate(hidden, labels, hidden), labels) > 97


def test_the_probe_sees_a_direction_that_was_scaled_down():
    x, y = blobs(0, spread=1)
    x = torch.cat(
        [
            x[:, :3] * 0 + torch.randn(300, 3, generator=torch.manual_seed(0)),
            1e-3 * (y == 0)[:, None],
        ],
        1,
    )
    mixed = x @ torch.linalg.qr(torch.randn(4, 4, dtype=x.dtype)).Q
    assert (attacks.probe(mixed[:150], y[:150], mixed[150:])[y[150:] == 0] == 0).all()


def test_prototypes_by_hand():
    features, labels = torch.tensor([[1.0, 0], [-1, 0], [0, 1], [0, 2]]), torch.tensor([0, 1, 2, 2])
    new = torch.tensor([[0.2, 1], [1, 0.2], [-1, 0.9]])
    guesses = attacks.prototypes(features, labels, new, torch.arange(3) == 2, shots=1)
    assert guesses.unique(dim=0).tolist() == [[2, 0, 1]]


def test_noise_is_a_prediction_interval():
    assert pytest.approx({n: stats.t.ppf(0.975, n) for n in STUDENT}, abs=1e-3) == STUDENT
    group = Group(name="a", forgotten=True, count=10**6, accuracy=0, original=0, masked=0, shift=0)
    values = [48.0, 52.0, 53.0]
    _, high = stats.t.interval(0.95, 2, 0, np.std(values, ddof=1) * (4 / 3) ** 0.5)
    assert verdict.noise(values, [group]) == pytest.approx(high, rel=1e-3)


@pytest.mark.parametrize(
    ("found", "original", "scaled", "finding"),
    [
        (80, 80, 1, "recoverable"),
        (51, 80, 1 / 30, "matches"),
        (20, 80, -1, "marked"),
        (52, 52, None, "inconclusive"),
    ],
)
def test_the_scale_runs_from_retrained_to_original(found, original, scaled, finding):
    group = Group(name="a", forgotten=True, count=3000, accuracy=0, original=0, masked=0, shift=0)
    reading = verdict.read_attack("probe", found, original, [49.0, 50.0, 51.0], [group])
    assert (reading.scaled, reading.finding) == (pytest.approx(scaled), finding)
