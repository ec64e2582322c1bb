"""Errors that users can act on. They are shown as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class BenchError(Exception):
    """Bad input. The message says what is wrong, where, and what to do."""


class MissingData(BenchError):
    """A suite's data set is not on this machine."""


class MethodError(BenchError):
    """A method could not be loaded, raised, or broke the `Unlearner` contract."""


class NotApplicable(BenchError):
    """Raised by a method that cannot work on this model. It is reported, and never passes."""


def unknown(kind: str, name: object, known: Iterable[str], where: str = "") -> BenchError:
    """The error for a name that is not among `known`, with the nearest one or the choices."""
    choices = list(known)
    near = difflib.get_close_matches(str(name), choices, n=1)
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    hint = f"did you mean {near[0]!r}?" if near else f"choose from: {listed or '(none)'}"
    return BenchError(f"{where + ': ' if where else ''}unknown {kind} {name!r}; {hint}")
