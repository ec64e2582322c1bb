"""Attacks that try to get the forgotten classes back from a model's outputs.

Each is fitted on the suite's attack images, with all classes weighed alike, and returns
predictions for other images.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

SHRINKAGES = (1e-9, 1e-4, 1e-2, 0.1, 0.5)
DRAWS = 64
PENALTY = 1e-3  # keeps the recalibration finite where the classes can be separated


def mean_accuracy(predicted: Tensor, labels: Tensor) -> float:
    """The mean of the classes' accuracies, in percent. Leading axes of `predicted` are averaged."""
    hits = (predicted == labels).double().reshape(-1, len(labels)).mean(0)
    return float(100 * (hits * balanced(labels)).sum())


def balanced(labels: Tensor) -> Tensor:
    """A weight for each image, such that all classes weigh the same and the sum is 1."""
    counts = labels.bincount().double()
    return 1 / (counts[labels] * counts.count_nonzero())


def standardised(known: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """Both, in the units of `known`. A column that does not vary becomes 0."""
    spread, mean = torch.std_mean(known.double(), dim=0, correction=0)
    scale = torch.where(spread > 0, 1 / spread, 0)
    return (known - mean) * scale, (new - mean) * scale


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    sums = features.new_zeros(classes, features.shape[1]).index_add_(0, labels, features)
    return sums / labels.bincount(minlength=classes).clamp(min=1)[:, None]


def recalibrate(logits: Tensor, labels: Tensor, new: Tensor) -> Tensor:
    """Refit a scale and an offset for each logit."""
    logits, new = standardised(logits, new)
    weights = balanced(labels)
    line = logits.new_zeros(2, logits.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([line], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(logits * line[0] + line[1], labels, reduction="none")
        total = losses @ weights + PENALTY * line.square().mean()
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return (new * line[0] + line[1]).argmax(1)


def discriminate(
    features: Tensor, labels: Tensor, new: Tensor, shrinkages: tuple[float, ...], classes: int
) -> list[Tensor]:
    """Linear discriminant analysis with equal priors, for each shrinkage of the covariance."""
    means = class_means(features, labels, classes)
    residuals = (features - means[labels]) * balanced(labels).sqrt()[:, None]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals)
    variances, means, new = variances.clamp(min=0), means @ axes, new @ axes
    predictions = []
    for shrinkage in shrinkages:
        rows = means / ((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-30)
        predictions.append((new @ rows.T - (rows * means).sum(1) / 2).argmax(1))
    return predictions


def probe(features: Tensor, labels: Tensor, new: Tensor) -> Tensor:
    """A linear probe in closed form, with its shrinkage chosen by two-fold cross-validation.

    The smallest shrinkage makes it blind to invertible linear maps, so scaling a class's
    directions down does not hide them.
    """
    features, new = standardised(features, new)
    classes, order = int(labels.max()) + 1, labels.argsort(stable=True)
    scores = torch.zeros(len(SHRINKAGES))
    for fit, held in (order[::2], order[1::2]), (order[1::2], order[::2]):
        guesses = discriminate(features[fit], labels[fit], features[held], SHRINKAGES, classes)
        scores += torch.tensor([mean_accuracy(guess, labels[held]) for guess in guesses])
    return discriminate(features, labels, new, (SHRINKAGES[int(scores.argmax())],), classes)[0]


def prototypes(
    features: Tensor, labels: Tensor, new: Tensor, forgotten: Tensor, shots: int
) -> Tensor:
    """The nearest class mean by cosine, knowing only `shots` images of each forgotten class.

    Returns (draws, images), since much depends on which images the attacker has.
    """
    retained, lost = (~forgotten).nonzero()[:, 0], forgotten.nonzero()[:, 0]
    centre = features[~forgotten[labels]].mean(0)
    features, new = F.normalize(features - centre), F.normalize(new - centre)
    means = F.normalize(class_means(features, labels, len(forgotten))[retained])
    nearness, nearest = (new @ means.T).max(1)
    generator, drawn = torch.Generator().manual_seed(0), []
    for label in lost:
        own = features[labels == label]
        picks = torch.rand(DRAWS, len(own), generator=generator).argsort(1)[:, :shots]
        drawn.append(F.normalize(own[picks].mean(1)))
    rivals = [(new @ draw.T).max(1) for draw in torch.stack(drawn, 1)]
    return torch.stack([torch.where(r > nearness, lost[i], retained[nearest]) for r, i in rivals])
