"""Gather the figures into files and one page."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from unlearnbench.jobs.plan import Job
from unlearnbench.jobs.runner import Runner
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

Drawn = tuple[str, str, Figure | None]  # file name, caption, figure
MAX_MAPS = 5


class Report:
    def __init__(self, folder: Path):
        self.folder = folder
        self.sections: list[dict[str, object]] = []
        self.notes: list[str] = []

    def of_features(
        self, runner: Runner, scored: Sequence[tuple[Job, Scorecard]], faces: bool
    ) -> Iterator[Drawn]:
        from unlearnbench.evaluation.references import ExistingModel
        from unlearnbench.reporting.figures.features import cosines, tsne
        from unlearnbench.reporting.figures.patches import patch_maps

        first = scored[0][0]
        evaluator, scored = (
            runner.evaluator(first.suite),
            [s for s in scored if s[0].seed == first.seed],
        )
        yield "cosines", "Cosines of the groups' mean features.", cosines(evaluator, first.seed)
        caption = "t-SNE of the original's features, by group and by whether each method is right."
        yield "tsne", caption, tsne(evaluator, [card for _, card in scored])
        if faces:
            original = evaluator.task.models.original(first.seed)
            models = {
                job.label: evaluator.round(method, original, job.seed)[1].eval()
                for job, _ in scored[:MAX_MAPS]
                if evaluator.task.train == "head"
                and not isinstance(method := runner.prepare(job)[0], ExistingModel)
            }
            if (maps := patch_maps(evaluator, models)) is None:
                self.notes.append(f"no heat maps for {first.suite}: they need a frozen CLIP ViT")
            yield "patches", "Each patch's likeness to its group's row. Do not pass this on.", maps

    def add(
        self,
        outcomes: list[JobResult],
        runner: Runner | None = None,
        jobs: Sequence[Job] = (),
        faces: bool = False,
    ) -> None:
        """One protocol's outcomes. With the runner that made them, the feature plots too."""
        summary = Summary(outcomes)
        self.notes += summary.notes()
        if not (runs := list(by_identity(summary.cards).values())):
            return
        protocol, images = runs[0][0].suite, []
        with matplotlib.rc_context(SETTINGS):
            drawn = [(name, caption, draw(runs)) for name, (caption, draw) in FIGURES.items()]
            if runner:
                scored = [(job, o.card) for job, o in zip(jobs, outcomes, strict=True) if o.card]
                drawn += self.of_features(runner, scored, faces)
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
