"""What a suite of a zero-shot model may add for the audits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from unlearnbench.tasks.task import Task


@dataclass(frozen=True, eq=False)
class ZeroShotTask(Task):
    paraphrases: Sequence[Sequence[str]] = ()  # each has a prompt for every class
    # Yes-or-no attributes that are not being forgotten, with a prompt for yes and one for no.
    attributes: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    attribute_masks: Callable[[], Mapping[str, Tensor]] = dict  # which images have each

    @property
    def wording(self) -> object:
        """The prompts that the protocol's id does not cover."""
        return self.paraphrases, self.attributes
