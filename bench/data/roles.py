"""Deal a data set's images out to their roles: fit, validation, attack and test."""

from collections.abc import Mapping, Sequence

import numpy as np

from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError

# The attack images' outputs are held in memory, so there are at most so many a class, and in all.
ATTACK_EACH, ATTACK_ALL = 200, 10_000


def role_sizes(count: int, shares: Mapping[str, float], classes: int) -> list[int]:
    """Return how many of a class's images each role gets. The last role takes what is left."""
    caps = {"attack": min(ATTACK_EACH, max(5, ATTACK_ALL // classes))}
    sizes = [
        min(max(1, round(share * count)), caps.get(role, count))
        for role, share in list(shares.items())[:-1]
    ]
    return [*sizes, count - sum(sizes)]


def by_image(labels: Array, sizes: Array) -> Array:
    """Return each image's role. Each class is cut into runs, and `sizes` is (classes, roles)."""
    roles = np.empty(len(labels), int)
    runs = np.tile(np.arange(sizes.shape[1]), len(sizes))
    roles[np.argsort(labels, kind="stable")] = np.repeat(runs, sizes.ravel())
    return roles


def by_subject(labels: Array, sizes: Array, subjects: Array) -> Array:
    """Return each image's role. Each subject goes whole to the role that most lacks its classes."""
    members: dict[str, list[int]] = {}
    for position, subject in enumerate(subjects.tolist()):
        members.setdefault(subject, []).append(position)
    roles, dealt, totals = np.empty(len(labels), int), np.zeros(sizes.shape), sizes.sum(1)
    # The subjects of rare classes go first, while every role still has room for them.
    for positions in sorted(members.values(), key=lambda own: totals[labels[own]].min()):
        own = labels[positions]
        lack = 1 - dealt[own] / sizes[own] + (dealt[own] == 0)  # (images, roles)
        roles[positions] = role = (lack / totals[own, None]).sum(0).argmax()
        np.add.at(dealt, (own, role), 1)
    return roles


def deal(
    labels: Array,
    subjects: Array | None,
    classes: Sequence[str],
    shares: Mapping[str, float],
    where: str,
) -> Array:
    """Return the number of each image's role, for the images of the split that `where` names."""
    counts, parts = np.bincount(labels, minlength=len(classes)).tolist(), ", ".join(shares)
    sizes = np.array([role_sizes(count, shares, len(classes)) for count in counts])
    for name, count, left in zip(classes, counts, sizes[:, -1], strict=True):
        if left < 1:
            raise BenchError(
                f"{name!r} has {count} images in {where}, too few to fill its parts ({parts})"
            )
    if subjects is None:
        return by_image(labels, sizes)
    roles = by_subject(labels, sizes, subjects)
    for label, name in enumerate(classes):
        if len(set(roles[labels == label])) < len(shares):
            raise BenchError(
                f"{name!r} has {len(set(subjects[labels == label]))} subject(s) in {where}, too "
                f"few to give each of its parts ({parts}) its own; add some, or leave `subject` out"
            )
    return roles
