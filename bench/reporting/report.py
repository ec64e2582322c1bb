"""Gather the results and their figures into one page, with each figure as a file beside it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from unlearnbench.reporting.figures import comparison, one_run
from unlearnbench.reporting.figures.export import as_png, as_svg
from unlearnbench.reporting.figures.style import Figure
from unlearnbench.reporting.html import png_address, render
from unlearnbench.reporting.result_table import COLUMNS_OF
from unlearnbench.reporting.run import Run, runs_of
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import ProtocolRecord, Scorecard, slug
from unlearnbench.results.store import by_identity
from unlearnbench.system.files import write_file

if TYPE_CHECKING:
    from unlearnbench.evaluation.evaluator import Evaluator
    from unlearnbench.models.classifier import Classifier

MAX_MAPS = 5
ROLES = ("reference", "method", "control")  # in the order in which they are listed


@dataclass(frozen=True)
class LiveModels:
    evaluator: "Evaluator"
    cards: Sequence[Scorecard]  # of one seed
    unlearned: "Mapping[str, Classifier] | None"  # by label, if patch maps are wanted


class Section(NamedTuple):
    protocol: ProtocolRecord
    runs: list[Run]
    columns: list[str]
    figures: list[tuple[Figure, Markup]]


def figures_of(runs: Sequence[Run]) -> list[Figure]:
    """Return the comparisons. A single run gets the fuller form of those that have one."""
    own = one_run.figures_of(runs[0]) if len(runs) == 1 else []
    names = {figure.name for figure in own}
    return own + [figure for figure in comparison.figures_of(runs) if figure.name not in names]


class Report:
    def __init__(self, folder: Path):
        self.folder = folder
        self.summary = Summary([])
        self.sections: list[Section] = []
        self.remarks: list[str] = []

    @property
    def notes(self) -> list[str]:
        return self.summary.notes() + self.remarks

    def of_features(self, live: LiveModels) -> Iterator[Figure]:
        from unlearnbench.reporting.figures.features import cosines, tsne
        from unlearnbench.reporting.figures.patches import patch_maps

        yield cosines(live.evaluator, live.cards[0].seed)
        yield tsne(live.evaluator, live.cards)
        if live.unlearned is None:
            return
        if maps := patch_maps(live.evaluator, live.unlearned):
            yield maps
        else:
            suite = live.cards[0].suite.name
            self.remarks.append(f"no heat maps for {suite}: they need a frozen CLIP ViT")

    def draw(self, figure: Figure, protocol: ProtocolRecord) -> Markup:
        """Write the figure's file, and return the figure as it goes on the page."""
        png = as_png(figure.spec)
        write_file(self.folder / f"{slug(protocol.name)}-{protocol.id}-{figure.name}.png", png)
        if figure.raster:
            return Markup('<img alt="{}" srcset="{} 2x">').format(figure.title, png_address(png))
        return Markup(as_svg(figure.spec))  # Vega has escaped the text in it

    def add(self, results: list[JobResult], live: LiveModels | None = None) -> None:
        """Add one protocol's results. With the models that made them, add the feature plots."""
        self.summary.results += results
        if not (runs := runs_of(list(by_identity(Summary(results).cards).values()))):
            return
        runs.sort(key=lambda run: ROLES.index(run.card.method.role))
        protocol = runs[0].card.suite
        figures = [*figures_of(runs), *(self.of_features(live) if live else ())]
        names = COLUMNS_OF[protocol.kind]
        columns = [name for name in names if any(run.mean(name) is not None for run in runs)]
        drawn = [(figure, self.draw(figure, protocol)) for figure in figures]
        self.sections.append(Section(protocol, runs, columns, drawn))

    def write(self) -> Path:
        write_file(self.folder / "index.html", render(__package__, "report.html", report=self))
        return self.folder / "index.html"
