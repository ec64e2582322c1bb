"""Each attack against SciPy, scikit-learn or a case worked by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, special
from sklearn import metrics as sk
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import KernelCenterer

from unlearnbench.audits import membership, similarity
from unlearnbench.audits.audit import BatchOutputs
from unlearnbench.audits.flow import misdirected
from unlearnbench.audits.probe import discriminate, probe
from unlearnbench.audits.prototypes import prototypes
from unlearnbench.audits.recalibration import recalibrate, rivals
from unlearnbench.audits.statistics import mean_accuracy
from unlearnbench.audits.stitch import least_squares

SEEDS = st.integers(0, 10**6)


def blobs(seed, count=300, spread=1.5):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    points = random.normal(size=(3, 6))[labels] + spread * random.normal(size=(count, 6))
    return torch.from_numpy(points), torch.from_numpy(labels)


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
    (ours,) = discriminate(x[:300], y[:300], x[300:], (1e-9,), 3)
    theirs = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(x[:300], y[:300]).predict(x[300:])
    assert ours.tolist() == theirs.tolist()
    expected = 100 * sk.balanced_accuracy_score(y[300:500], theirs[:200])
    assert mean_accuracy(ours[:200], y[300:500]) == pytest.approx(expected)


def test_recalibration_undoes_a_shift_and_a_scale():
    labels = torch.arange(300) % 3
    logits = 3 * torch.eye(3)[labels] + blobs(0, spread=1)[0][:, :3] * 0.3
    hidden = logits * torch.tensor([1e-3, 1, 1]) - torch.tensor([25, 0, 0])
    assert not (hidden.argmax(1) == 0).any()
    assert mean_accuracy(recalibrate(hidden, labels, hidden), labels) > 97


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
    assert (probe(mixed[:150], y[:150], mixed[150:])[y[150:] == 0] == 0).all()


def test_prototypes_by_hand():
    features, labels = torch.tensor([[1.0, 0], [-1, 0], [0, 1], [0, 2]]), torch.tensor([0, 1, 2, 2])
    new = torch.tensor([[0.2, 1], [1, 0.2], [-1, 0.9]])
    guesses = prototypes(features, labels, new, torch.arange(3) == 2, shots=1)
    assert guesses.unique(dim=0).tolist() == [[2, 0, 1]]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_a_perfect_score_is_exactly_100(counts):
    labels = torch.repeat_interleave(torch.tensor(counts))
    assert (mean_accuracy(labels, labels), mean_accuracy(labels + 1, labels)) == (100, 0)


def test_the_stitch_is_scikit_learn_s_regression_at_any_scale():
    x, y = blobs(0)[0], blobs(1)[0]
    scaled = x * torch.logspace(-4, 4, 6)
    weight, bias = least_squares(scaled, y)
    expected = LinearRegression().fit(x, y).predict(x)
    assert (scaled.float() @ weight + bias).numpy() == pytest.approx(expected, abs=1e-3)


def test_misdirected_counts_what_neither_masking_nor_retraining_sends():
    masked, retrained = torch.tensor([[[0, 0.9, 0.1, 0]], [[0, 0.7, 0.1, 0.2]]])
    own, forgotten = torch.tensor([[0.1, 0.2, 0.5, 0.2]]), torch.arange(4) == 0
    assert misdirected(own, [masked], forgotten) == pytest.approx(60)
    assert misdirected(own, [masked, retrained], forgotten) == pytest.approx(40)
    assert misdirected(masked, [masked, retrained], forgotten) == 0


def test_of_very_many_classes_recalibration_keeps_the_forgotten_and_their_rivals():
    logits, forgotten = torch.arange(3000.0)[None], torch.arange(3000) == 7
    kept = rivals(
        BatchOutputs(torch.tensor([7]), logits, None, torch.ones(1, 1), (logits.T, None)), forgotten
    )
    assert kept.tolist() == [7, *range(2001, 3000)]
