"""Which kinds of request a method takes."""

import inspect

from unlearnbench.errors import NotApplicable
from unlearnbench.evaluation.references import ExistingModel
from unlearnbench.results.fields import KINDS, Kind


def supported_kinds(method: object) -> tuple[Kind, ...]:
    """Return the kinds in the method's `supports`, or classes alone if it does not say.

    `supports` is a promise about the code of the class that states it. A subclass that only changes
    settings inherits it. One that overrides a function may rely on `forget_classes`, so it must
    state `supports` again.
    """
    if isinstance(method, ExistingModel):
        return KINDS
    if "supports" in getattr(method, "__dict__", ()):
        return tuple(vars(method)["supports"])
    lineage = type(method).__mro__
    author = next((kind for kind in lineage if "supports" in vars(kind)), None)
    if author is None:
        return ("classes",)
    for name, function in inspect.getmembers_static(author, inspect.isroutine):
        if not name.startswith("__") and inspect.getattr_static(method, name) is not function:
            return ("classes",)
    return tuple(getattr(method, "supports", ()))


def require_support(method: object, kind: Kind) -> None:
    if kind not in supported_kinds(method):
        raise NotApplicable(f"it does not support forgetting {kind}")
