import json
import re
from pathlib import Path
from typing import get_args

import pytest
from cards import make_card
from markupsafe import Markup
from PIL import Image
from scipy.spatial.distance import cosine
from support import ROOT, cli, write

from unlearnbench import evaluate
from unlearnbench.leaderboard.reasons import OUTCOMES
from unlearnbench.reporting.wording import FINDINGS, OLD_AUDITS, STATUSES, VERDICTS
from unlearnbench.results.findings import Recovery, Verdict, VerdictKind
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import Status, Weights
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


def report_of(*cards):
    """Return the text of these scorecards' report, without its markup."""
    files = [write(f"{number}.json", card.model_dump_json()) for number, card in enumerate(cards)]
    cli("report", *files)
    page = Path("report/index.html").read_text(encoding="utf-8")
    return Markup(page.partition("<body>")[2].replace("<", " <")).striptags()


def judged(status, value, **fields):
    check = {"group": "forgets", "name": "forgets-fa", "status": status, "message": "because"}
    return make_card(checks=[check | {"value": value, "limit": 1.25}], **fields)


def test_the_report_is_one_page_with_each_figure_as_a_file():
    cli("report", "--suite=digits", "--split=validation", "--method=rv", "--param=strength=0,1")
    files = {file.stem.split("-", 2)[2]: file for file in Path("report").glob("*.png")}
    assert set(files) >= {"shifts", "flow", "biases", "dp", "fa-rs", "cosines", "tsne"}
    assert all(len(Image.open(file).getcolors(1 << 20)) > 20 for file in files.values())
    page = Path("report/index.html").read_text(encoding="utf-8")
    assert page.count("<svg") + page.count("<img") == page.count("<figure>") == len(files)
    assert not re.search(r'(src|srcset|href)="(?!data:|#)', page)


def test_the_report_opens_with_the_outcome_and_the_worst_seed_of_each_check():
    text = report_of(judged("pass", 0.5), judged("fail", 7.5, seed=1))
    assert text.startswith("Unlearning report FAIL")
    assert "fail forgets-fa 7.5 1.25 Seed 1: because" in text


def test_a_pass_does_not_read_as_forgetting_unless_the_verdict_shows_it():
    card = judged("pass", 0.5, audits=["encoder"])
    assert "PASS, but forgetting is not shown" in report_of(card)
    card.conclusion = Verdict(kind="matches", bound=0.2)
    text = report_of(card)
    assert text.startswith("Unlearning report PASS") and "is not shown" not in text
    card.audits = []  # as from before the attacks on inner layers
    text = report_of(card)
    assert "PASS, but forgetting is not shown" in text and OLD_AUDITS in text


def test_the_record_of_one_checkpoint_has_what_an_auditor_needs(lbhr):
    after, before = Weights(sha256="a" * 64, file="after.pt"), Weights(sha256="b" * 64)
    changes = {"weights": after, "original_weights": before, "command": "unlearnbench score x"}
    text = report_of(lbhr.model_copy(update=changes | {"failed_audits": {"mine": "it broke"}}))
    assert f"Weights before SHA-256 {'b' * 64} Weights after after.pt, SHA-256 {'a' * 64}" in text
    assert "To be forgotten classes: 3" in text and "unlearnbench score x" in text
    assert lbhr.suite.data in text
    assert any(one.layer for one in lbhr.recovery.values())
    for one in (one for one in lbhr.recovery.values() if one.bound is not None):
        figures = f"{one.accuracy:.1f} {one.original:.1f} {one.retrained:.1f} ± {one.noise:.1f}"
        assert f"{figures} {one.scaled:.0%} {one.bound:.0%}" in text
    assert "Probe, layer by layer" in text
    untested = text.partition("What was not tested")[2]
    assert "Relearned" in untested and "The audit mine failed: it broke" in untested


def test_checkpoints_under_one_name_each_have_their_own_record():
    one, other = (
        judged(status, 1.0, weights={"sha256": digit * 64, "file": f"{digit}.pt"})
        for status, digit in (("pass", "1"), ("fail", "2"))
    )
    text = report_of(one, other)
    assert "mine (1.pt) pass" in text and "mine (2.pt) fail" in text


def test_the_metric_of_a_plugin_is_shown_with_its_definition():
    definition = {"label": "Glow", "unit": "percent", "better": "lower", "meaning": "how it glows"}
    card = make_card(metrics={"glow": 12.5}, definitions={"glow": definition})
    assert "Glow how it glows (percent; lower is better) 12.5" in report_of(card)


def test_each_kind_of_verdict_finding_and_status_is_explained():
    assert set(VERDICTS) == set(get_args(VerdictKind)) == {k for o in OUTCOMES for k in o.kinds}
    assert set(FINDINGS) == set(get_args(Recovery.model_fields["finding"].annotation))
    assert set(STATUSES) == set(get_args(Status))


def test_the_docs_cover_each_metric_and_method_and_their_links_lead_somewhere():
    metrics = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("metrics", "samples"))
    assert not [name for name in METRICS if f"`{name}`" not in metrics]
    methods = [name for name, points in registered(METHODS).items() if is_built_in(points[0])]
    assert all(f"`{name}`" in (ROOT / "docs/methods.md").read_text() for name in methods)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("[a-z]*/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page}: {link}"
