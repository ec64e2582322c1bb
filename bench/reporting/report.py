"""Gather the figures into files and one page."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
from matplotlib.figure import Figure

from unlearnbench.reporting.figures.scores import FIGURES
from unlearnbench.reporting.figures.style import SETTINGS
from unlearnbench.reporting.html import render
from unlearnbench.reporting.terminal import COLUMNS, Summary, cells
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import Scorecard, slug
from unlearnbench.results.store import by_identity
from unlearnbench.results.verdict import worst_verdict
from unlearnbench.system.files import write_file

if TYPE_CHECKING:
    from unlearnbench.evaluation.evaluator import Evaluator
    from unlearnbench.models.classifier import Classifier

Drawn = tuple[str, str, Figure | None]  # file name, caption, figure
MAX_MAPS = 5


@dataclass(frozen=True)
class LiveModels:
    evaluator: "Evaluator"
    cards: Sequence[Scorecard]  # of one seed
    unlearned: "Mapping[str, Classifier] | None"  # by label, if patch maps are wanted


class Report:
    def __init__(self, folder: Path):
        self.folder = folder
        self.sections: list[dict[str, object]] = []
        self.notes: list[str] = []

    def of_features(self, live: LiveModels) -> Iterator[Drawn]:
        from unlearnbench.reporting.figures.features import cosines, tsne
        from unlearnbench.reporting.figures.patches import patch_maps

        first = live.cards[0]
        yield (
            "cosines",
            "Cosines of the groups' mean features.",
            cosines(live.evaluator, first.seed),
        )
        caption = "t-SNE of the original's features, by group and by whether each method is right."
        yield "tsne", caption, tsne(live.evaluator, live.cards)
        if live.unlearned is not None:
            if (maps := patch_maps(live.evaluator, live.unlearned)) is None:
                self.notes.append(
                    f"no heat maps for {first.suite.name}: they need a frozen CLIP ViT"
                )
            yield "patches", "Each patch's likeness to its group's row. Do not pass this on.", maps

    def add(self, results: list[JobResult], live: LiveModels | None = None) -> None:
        """Add one protocol's results. With the models that made them, add the feature plots."""
        summary = Summary(results)
        self.notes += summary.notes()
        if not (runs := list(by_identity(summary.cards).values())):
            return
        protocol, images = runs[0][0].suite, []
        with matplotlib.rc_context(SETTINGS):
            drawn = [(name, caption, draw(runs)) for name, (caption, draw) in FIGURES.items()]
            drawn += self.of_features(live) if live else []
            for name, caption, figure in drawn:
                if figure:
                    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
                    file = f"{slug(protocol.name)}-{protocol.id}-{name}.png"
                    write_file(self.folder / file, png.getvalue())
                    width = round(96 * figure.get_figwidth())
                    images.append((caption, width, base64.b64encode(png.getvalue()).decode()))
        rows = [
            (cards[0].method.label, cells([card.metrics for card in cards]), worst_verdict(cards))
            for cards in runs
        ]
        self.sections.append({"title": protocol.title, "rows": rows, "images": images})

    def write(self) -> Path:
        header = [METRICS[name].label for name in COLUMNS]
        page = render(
            __package__, "report.html", sections=self.sections, notes=self.notes, header=header
        )
        write_file(self.folder / "index.html", page)
        return self.folder / "index.html"
