import json
import re
from pathlib import Path

import pytest
from scipy.spatial.distance import cosine
from support import ROOT, cli

from unlearnbench import evaluate
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.store import save_scorecard
from unlearnbench.system.imports import METHODS, is_built_in, registered


def test_geometry_predicts_the_flow_of_a_masking_method(digits):
    (found,) = json.loads(cli("geometry", "--suite=digits", "--json", "--device=cpu"))
    task = digits.task
    features = digits.activations(task.models.original(0), task.fit).read(slice(None))
    lost = task.is_forgotten(task.fit)
    expected = 1 - cosine(features[lost].mean(0).numpy(), features[~lost].mean(0).numpy())
    assert found["forget_retain"] == pytest.approx(expected, abs=1e-5)
    assert (
        next(iter(found["expected_flow"]["3"]))
        in list(evaluate("biasshift", "digits").flow["3"])[:2]
    )
    assert "3 is nearest to" in cli("geometry", "--suite=digits")


def test_the_report_is_one_page_with_each_figure_as_a_file():
    cli("report", "--suite=digits", "--split=validation", "--method=rv", "--param=strength=0,1")
    names = {file.stem.split("-", 2)[2] for file in Path("report").glob("*.png")}
    assert names == {"shifts", "flow", "biases", "dp", "fa-rs", "cosines", "tsne"}
    page = Path("report/index.html").read_text()
    assert page.count('src="data:image/png') == 7 and "http" not in re.sub('base64,[^"]*', "", page)


def test_a_report_from_scorecards_keeps_names_as_text(lbhr):
    card = lbhr.model_copy(deep=True)
    card.method.name = card.groups[0].name = r"<script>$\oops{$"
    cli("report", save_scorecard(card, Path("cards")))
    assert "<script>" not in Path("report/index.html").read_text()


def test_the_docs_cover_each_metric_and_method_and_their_links_lead_somewhere():
    assert all(f"`{name}`" in (ROOT / "docs/metrics.md").read_text() for name in METRICS)
    methods = [name for name, points in registered(METHODS).items() if is_built_in(points[0])]
    assert all(f"`{name}`" in (ROOT / "docs/methods.md").read_text() for name in methods)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("[a-z]*/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page}: {link}"
