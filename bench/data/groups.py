"""Intersectional groups: every combination of some yes-or-no attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from unlearnbench.data.labels import plain, truth
from unlearnbench.errors import BenchError

# Each attribute's two sides, in the order of the groups.
SIDES = {"young": {True: "young", False: "old"}, "male": {False: "female", True: "male"}}


@dataclass(frozen=True)
class Groups:
    attributes: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(map(plain, self.attributes))) < len(self.attributes):
            raise BenchError(f"an attribute is named twice in {', '.join(self.attributes)}")

    def sides(self) -> list[dict[bool, str]]:
        names = [plain(attribute) for attribute in self.attributes]
        return [SIDES.get(name, {True: name, False: f"not_{name}"}) for name in names]

    def names(self) -> tuple[str, ...]:
        return tuple("-".join(words) for words in product(*(s.values() for s in self.sides())))

    def name(self, values: Sequence[object], where: str) -> str:
        pairs = zip(self.sides(), values, strict=True)
        return "-".join(side[truth(value, where)] for side, value in pairs)
