"""The tables of docs/papers.md: `python benchmarks/papers.py TABLE [PART...]`."""

import sys
from itertools import product
from statistics import fmean

from unlearnbench import evaluate, load_scorecards
from unlearnbench.jobs.judging import committed_results
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import mean


def shifts(card):
    return [f"{group.shift:+z.1f}" for group in card.groups]


def figures(cards, names):
    return [METRICS[name].show(mean([card.metrics for card in cards], name)) for name in names]


def table2(*models):
    """Haruna et al.'s Table 2. As there, Refusal Vector is fitted on the test split."""
    methods = [("original", {}), ("pe", {}), ("pr", {}), ("rv", {}), ("rv", {"unit_means": True})]
    yield ["Model", "Method", "FA", "RA", "DP", "RS", "YF", "YM", "OF", "OM"]
    for model in models or ("ViT-B-32", "ViT-B-16", "ViT-L-14"):
        for name, params in methods:
            card = evaluate(name, "celeba", params=params, model=model, fit_on_test=True)
            yield [
                model,
                card.method.label,
                *figures([card], ["fa", "ra", "dp", "rs"]),
                *shifts(card),
            ]


def head_bias(*suites):
    """The biases in the board's entries."""
    names = ["fa", "ra", "worst_drop", "bsc", "mbg", "mbs"]
    yield ["Suite", "Method", *(METRICS[name].label for name in names), "Forgotten - retained bias"]
    methods = "original", "retrain", "finetune", "biasshift", "sf", "lbhr", "tsbgm", "tsbgrm"
    for suite, method in product(suites or ("cifar10", "cifar100", "tiny-imagenet"), methods):
        for file in committed_results().glob(f"{suite}-????????/{method}.json"):
            cards = load_scorecards(file)
            pairs = [pair for c in cards for pair in zip(c.groups, c.head.bias, strict=True)]
            lost, kept = (fmean(b for g, b in pairs if g.forgotten == s) for s in (True, False))
            yield [suite, method, *figures(cards, names), f"{lost - kept:+z.2f}"]


def redistribution(runs, **options):
    yield ["Method", "Trains", "FA", "RA", "RS", "YF", "YM", "OF", "OM", "Forgotten images go to"]
    for method, train in runs:
        card = evaluate(method, "celeba", train=train, **options)
        (flow,) = card.flow.values()
        goes = ", ".join(f"{to} {share:.0f}%" for to, share in flow.items() if share >= 2)
        yield [method, train, *figures([card], ["fa", "ra", "rs"]), *shifts(card), goes]


def gradient(*levels):
    deep = ["neggrad", "delete", "random-label", "salun", "finetune", "neggrad-plus", "scrub"]
    heads = ["pe", "lbhr", *deep]
    runs = [(method, "head") for method in heads] + [(method, "last-block") for method in deep]
    return redistribution([run for run in runs if run[1] in levels or not levels])


def minority():
    methods = ["original", "pe", "pr", "rv", "lbhr", "finetune", "neggrad-plus", "scrub"]
    return redistribution([(method, "head") for method in methods], forget="old-female")


def clip_audits(*levels):
    """The table of docs/audits.md on CelebA."""
    names = ["fa", "ra", "misdirected", "reprompted", "paraphrased", "attribute_damage"]
    yield ["Method", "Trains", *(METRICS[name].label for name in names), "Verdict"]
    heads = [(name, "head") for name in ("original", "pe", "lbhr", "rv", "random-label")]
    deep = [(name, "last-block") for name in ("finetune", "random-label", "neggrad")]
    for method, train in heads + deep:
        if train in levels or not levels:
            card = evaluate(method, "celeba", train=train)
            yield [method, train, *figures([card], names), card.verdict]


TABLES = {
    "table2": table2,
    "head-bias": head_bias,
    "gradient": gradient,
    "minority": minority,
    "clip-audits": clip_audits,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TABLES:
        sys.exit(f"name one table of: {', '.join(TABLES)}")
    header, *rows = TABLES[sys.argv[1]](*sys.argv[2:])
    print(markdown_table(header, rows))
