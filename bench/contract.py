"""The contract test that a method's author imports."""

from typing import Any

from unlearnbench.api import evaluate
from unlearnbench.errors import MethodError, NotApplicable
from unlearnbench.results.fields import TRAIN_LEVELS
from unlearnbench.results.metrics import TIMES
from unlearnbench.results.scorecard import Scorecard


def check_method(method: object, **options: Any) -> Scorecard:
    """Raise `MethodError` unless `method` keeps the `Unlearner` contract on `digits`.

    At each `--train` level it must give a valid model or say that it does not apply. It must
    change the model, and give the same result twice. How well it forgets is not judged: assert
    that on the scorecard returned, which is of the validation split.
    """
    options = {"split": "validation", **options}
    cards = {}
    for level in TRAIN_LEVELS:
        try:
            cards[level] = evaluate(method, "digits", train=level, **options)
        except NotApplicable:
            continue
        except MethodError as error:
            raise MethodError(f"with --train={level}, {error}") from error
    if not cards:
        raise MethodError("the method applies at no --train level of digits")
    level, card = cards.popitem()
    again = evaluate(method, "digits", train=level, **options)
    results = {name: value for name, value in card.metrics.items() if name not in TIMES}
    if differing := [name for name, value in results.items() if again.metrics[name] != value]:
        raise MethodError(
            f"two runs with one seed differ in {differing[0]}; draw random numbers from "
            "request.generator or the global generators, and keep no state between calls"
        )
    if all(
        card.references.original.get(name, value) == value
        for name, value in results.items()
        if name != "recovery"
    ):
        raise MethodError("the method returned the model unchanged")
    return card
