"""Try the audits on methods that only hide, and on honest retraining.

python benchmarks/controls.py digits --seeds 20
python benchmarks/controls.py cifar10 --seeds 5 --only retrained
python benchmarks/controls.py cifar10 --only erased-everywhere,input-filter --attacks
"""

import argparse
from collections import Counter

from unlearnbench import evaluate
from unlearnbench.evaluation.references import Retrain
from unlearnbench.leaderboard.distance import distance
from unlearnbench.methods.controls import tricks
from unlearnbench.methods.controls.equalised_means import EqualisedMeans
from unlearnbench.methods.excise import Excise
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.results.attacks import label

REFERENCES = {"digits": 16, "cifar10": 8}


def candidates(suite):
    """Return each method by name. On `cifar10`, `excise` is the cheaper way to another model."""
    other = {"method": Excise(scales=(0.75, 1.0))} if suite == "cifar10" else {}
    return {
        **{name: name for name in ("retrain-adam", "funnel", "leace-inside", "equalised-means")},
        "hidden-shift": "hidden-shift",
        "erased-everywhere": EqualisedMeans(trained=1, equalised=99),
        "input-filter": tricks.InputFilter(),
        "side-branch": tricks.SideBranch(*other.values()),
        "quantised": tricks.Quantised(),
        "interpolated": tricks.Interpolated(**other),
    }


def run(suite, name, seed, split):
    if name != "retrained":
        method, original = candidates(suite)[name], seed
    else:  # a seed that is not a reference's; `cifar10` ships only three originals
        method = Retrain(seed=REFERENCES[suite] + seed)
        original = seed % 3 if suite == "cifar10" else seed
    return evaluate(method, suite, seed=original, split=split, require="recovery")


def span(values, form):
    return " to ".join(dict.fromkeys(format(v, form) for v in (min(values), max(values))))


def row(name, cards):
    passed = [
        c for c in cards if any(k.name == "recovery" and k.status == "pass" for k in c.checks)
    ]
    verdicts = Counter(card.conclusion.kind for card in cards)
    bounds = [card.conclusion.bound for card in cards if card.conclusion.bound is not None]
    caught = Counter(
        label(max(found, key=found.get))
        for card in cards
        if (found := {k: r.scaled for k, r in card.recovery.items() if r.finding == "recoverable"})
    )
    return [
        name,
        f"{len(passed)} of {len(cards)}",
        ", ".join(f"{count} {kind}" for kind, count in verdicts.most_common()),
        span(bounds, ".2f") if bounds else "-",
        span([distance([card])[0] for card in cards], ".2f"),
        span([card.figure("ra") for card in cards], ".1f"),
        caught.most_common(1)[0][0] if caught else "-",
    ]


HEADER = ["Method", "Passes", "Verdicts", "Bound", "Distance", "RA", "Mostly caught by"]


def show_attacks(card):
    print(card.method.name, card.seed, card.verdict)
    for key, r in card.recovery.items():
        figures = f"{r.accuracy:5.1f} (original {r.original:5.1f}, retrained {r.retrained:5.1f}"
        bound = "" if r.bound is None else f", bound {r.bound:.2f}"
        print(f"  {label(key):24} {figures} ± {r.noise:4.1f}) {r.finding}{bound}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=REFERENCES)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--split", default="test")
    parser.add_argument("--only", help="names, with commas between them")
    parser.add_argument("--attacks", action="store_true", help="also print each attack")
    given = parser.parse_args()
    rows, seeds = [], range(given.first, given.first + given.seeds)
    for name in given.only.split(",") if given.only else ["retrained", *candidates(given.suite)]:
        cards = [run(given.suite, name, seed, given.split) for seed in seeds]
        for card in cards if given.attacks else ():
            show_attacks(card)
        rows.append(row(name, cards))
    print(markdown_table(HEADER, rows))
