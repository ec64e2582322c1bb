"""Excise against its targets on `cifar10`: `python benchmarks/excise.py [FORGET_SET...]`."""

import argparse
from dataclasses import dataclass
from statistics import fmean

from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.measure import accuracies
from unlearnbench.methods.excise import Excise
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.results.metrics import ATTACKS, METRICS
from unlearnbench.suites.cifar import CIFAR10
from unlearnbench.tasks.suite import TaskOptions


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


def row(evaluator, method, seeds):
    task, models = evaluator.task, evaluator.task.models

    def means(results):
        found = []
        for seed, result in zip(seeds, results, strict=True):
            before = evaluator.outputs(models.original(seed))
            found.append(accuracies(result.outputs.predicted, before, task.forgotten))
            found[-1] |= result.audits | result.costs
        return {name: fmean(one[name] for one in found) for name in found[0]}

    top, floor = (
        means([evaluator.reference(kind(s), True) for s in seeds])
        for kind in (models.original, models.retrained)
    )
    ours = means([evaluator.run(method, seed, full=True, beside=False) for seed in seeds])
    scaled = [f"{(ours[n] - floor[n]) / (top[n] - floor[n]):+z.2f}" for n in ATTACKS]
    figures = [f"{value:.1f}" for value in (ours["fa"], ours["ra"], floor["ra"], ours["rtr"])]
    return [" + ".join(task.protocol.forget), type(method).__name__, *figures, *scaled]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["cat,deer,dog"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--from-scratch", action="store_true")
    arguments = parser.parse_args()
    method, rows = (FromScratch if arguments.from_scratch else Excise)(scales=(0.75, 1.0)), []
    for names in arguments.sets:
        task = CIFAR10.build(CIFAR10, TaskOptions(forget=tuple(names.split(","))))
        rows.append(row(Evaluator(task), method, range(arguments.seeds)))
    header = ["Forgets", "Method", "FA", "RA", "Retrained RA", "RTR"]
    print(markdown_table([*header, *(METRICS[name].label for name in ATTACKS)], rows))
