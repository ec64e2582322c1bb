"""The table of figures that ends a run in the terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from unlearnbench.results.fields import SAMPLES, Kind
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import Figures, mean, spread
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import by_identity
from unlearnbench.results.verdict import worst_verdict
from unlearnbench.system.console import printable

WIDTH, NAME = 100, 16
OF_SAMPLES = ("fa", "train_accuracy", "ra", "rs", "leak_auc", "canary_auc", "leak_z", "time_s")
COLUMNS_OF: dict[Kind, tuple[str, ...]] = {
    "classes": ("fa", "ra", "rs", "dp", "bsc", "mbg", "mbs", "time_s"),
    **dict.fromkeys(SAMPLES, OF_SAMPLES),
}


def wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_on_hyphens=False,
    )


def labels(kind: Kind) -> list[str]:
    return [METRICS[name].label for name in COLUMNS_OF[kind]]


def cells(figures: Figures, kind: Kind = "classes") -> list[str]:
    return [METRICS[name].show(mean(figures, name)) for name in COLUMNS_OF[kind]]


def row(
    kind: Kind, name: str, figures: Sequence[str], gate: str = "", verdict: str = ""
) -> Iterator[str]:
    """Yield a row. A name or a verdict that is too long for it gets lines of its own."""
    name, verdict = printable(name), printable(verdict)
    if len(name) > NAME:
        yield from wrapped(name, " ")
        name = ""
    widths = [*(max(5, len(label)) for label in labels(kind)[:-1]), 6]
    aligned = " ".join(cell.rjust(width) for cell, width in zip(figures, widths, strict=True))
    line = f" {name:<{NAME}}{aligned} {gate:<5}"
    fits = len(line) + len(verdict) <= WIDTH
    yield (line + verdict * fits).rstrip()
    yield from () if fits else wrapped(verdict, " " * (NAME + 3))


def protocol_rows(runs: Mapping[str, list[Scorecard]]) -> Iterator[str]:
    first = next(iter(runs.values()))
    kind, references = first[0].suite.kind, first[0].references
    yield from wrapped(first[0].suite.title)
    if "original" not in runs:
        yield from row(kind, "(original)", cells([c.references.original for c in first], kind))
    if "retrain" not in runs and references.retrained:
        yield from row(kind, "(retrained)", cells(references.retrained, kind))
    for label, cards in runs.items():
        figures = [card.metrics for card in cards]
        gate = "pass" if all(card.passed for card in cards) else "FAIL"
        yield from row(kind, label, cells(figures, kind), gate, worst_verdict(cards))
        if len(cards) > 1:
            spreads = [METRICS[name].show(spread(figures, name)) for name in COLUMNS_OF[kind]]
            yield from row(kind, f"  sd, {len(cards)} seeds", spreads)


def table(cards: Sequence[Scorecard]) -> Iterator[str]:
    protocols: dict[str, dict[str, list[Scorecard]]] = {}
    for (protocol, label), seeds in by_identity(cards).items():
        protocols.setdefault(protocol, {})[label] = seeds
    header = None
    for runs in protocols.values():
        kind = next(iter(runs.values()))[0].suite.kind
        if header != labels(kind):
            yield from row(kind, "method", header := labels(kind), "gate", "verdict")
        yield from protocol_rows(runs)
