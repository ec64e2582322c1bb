"""Tell from a model's predictions whether its outputs are in another order than the classes."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log, sqrt

Confusion = Counter[tuple[int, int]]  # how many images of a class got an output


def matched_outputs(confusion: Confusion, classes: int) -> dict[int, int]:
    """Give each class an output of its own, the most frequent pairs first."""
    outputs: dict[int, int] = {}
    free = set(range(classes))
    pairs = sorted(confusion, key=lambda pair: (-confusion[pair], pair))
    # A class that is left over keeps its own output, if that is free.
    for label, output in [*pairs, *((label, label) for label in range(classes))]:
        if label not in outputs and output in free:
            outputs[label] = output
            free.remove(output)
    rest = [label for label in range(classes) if label not in outputs]
    return outputs | dict(zip(rest, sorted(free), strict=True))


def by_number(name: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]


def better_order(confusion: Confusion, names: Sequence[str]) -> list[str] | None:
    """Return the classes in the order of the outputs, if that clearly is not their order."""
    images = Counter(label for label, _ in confusion.elements())
    unseen, found = matched_outputs(confusion, len(names)), list(names)
    for label in range(len(names)):
        cycle = {}  # classes that have each other's outputs
        while label in unseen:
            cycle[label] = unseen.pop(label)
            label = cycle[label]
        now, then = (
            sum(confusion[n, n] for n in cycle),
            sum(map(confusion.__getitem__, cycle.items())),
        )
        # A sign test, whose limit grows with the number of cycles that luck could have made.
        clear = then > 4 * now and then - now > (1 + sqrt(2 * log(len(names)))) * sqrt(then + now)
        if clear or then == sum(images[n] for n in cycle) > 3:
            for member, output in cycle.items():
                found[output] = names[member]
    if found == list(names):
        return None
    labels = {name: label for label, name in enumerate(names)}

    def hits(order: list[str]) -> int:
        return sum(confusion[labels[name], output] for output, name in enumerate(order))

    # Classes that look alike can be matched crosswise, so a sorted order wins if it is as good.
    orders = (sorted(names, key=key) for key in (by_number, str, str.casefold))
    least = hits(found) - sqrt(hits(found))
    return next((o for o in orders if o != list(names) and hits(o) >= least), found)
