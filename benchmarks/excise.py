"""What the audits make of Excise on `cifar10`: `python benchmarks/excise.py [FORGET_SET...]`.

Any forget set but the default trains eight references first.
"""

import argparse
from dataclasses import dataclass

from controls import HEADER, row, show_attacks

from unlearnbench import evaluate
from unlearnbench.methods.excise import Excise
from unlearnbench.reporting.escape import markdown_table


@dataclass(frozen=True)
class FromScratch(Excise):
    """Retraining for Excise's time, at the recipe's rates. Unfrozen, an epoch takes longer."""

    filter_lr: float = 0.08
    lr: float = 0.1
    epochs: float = 1.5
    frozen: float = 0

    def unlearn(self, model, request):
        for layer in model.modules():
            getattr(layer, "reset_parameters", lambda: None)()
            if getattr(layer, "weight", model.head.weight).ndim == 4:
                layer.weight.detach().mul_(len(layer.weight) ** 0.5 / layer.weight.detach().norm())
        return super().unlearn(model, request)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["cat,deer,dog"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--from-scratch", action="store_true")
    arguments = parser.parse_args()
    method, rows = (FromScratch if arguments.from_scratch else Excise)(scales=(0.75, 1.0)), []
    for names in arguments.sets:
        options = {"forget": names, "require": "recovery"}
        cards = [evaluate(method, "cifar10", seed=n, **options) for n in range(arguments.seeds)]
        show_attacks(cards[0])
        rows.append(row(names, cards))
    print(markdown_table(HEADER, rows))
