"""The ranking rule."""

import copy

from support import ROOT

from unlearnbench.gate.recovery import recovery
from unlearnbench.leaderboard.distance import distance
from unlearnbench.leaderboard.entries import judged_today, load_entries
from unlearnbench.leaderboard.ranking import Standing, assign_ranks, table
from unlearnbench.results.metrics import ATTACKS


def test_neither_hiding_nor_wrecking_wins(board):
    rows = {
        row.entry.card.method.label: row.entry
        for row in next(t for t in board if t.protocol.name == "cifar10").standings
    }
    honest, wrecked = copy.deepcopy(rows["retrain"]), copy.deepcopy(rows["retrain"])
    for name, entry in {"honest": honest, "wrecked": wrecked}.items():
        for card in entry.cards:
            card.method.name, card.method.role = name, "method"
    for card in wrecked.cards:
        card.metrics["ra"] = 10
        for group in card.groups:
            group.accuracy = group.accuracy / 10
    ranked = table(
        [rows["lbhr"], rows["pr"], wrecked, honest, rows["hidden-shift"], rows["original"]]
    )
    ranks = {row.entry.card.method.name: row.rank for row in ranked.standings}
    assert ranks == {
        "original": None,
        "honest": 1,
        "lbhr": 2,
        "pr": 2,
        "wrecked": 4,
        "hidden-shift": None,
    }


def test_ties_do_not_chain():
    rows = [Standing(None, True, score, 0.1) for score in (0, 0.08, 0.16, 0.5)]
    assign_ranks(rows)
    assert [(row.rank, row.tied) for row in rows] == [(1, True), (1, True), (3, False), (4, False)]


def test_the_controls_that_hide_are_red_and_far_on_every_seed(board):
    rows = next(t for t in board if t.protocol.name == "cifar10").standings
    cards = {row.entry.card.method.label: row.entry.cards for row in rows}
    for name in "funnel", "equalised-means", "leace-inside":
        assert [recovery(card).status for card in cards[name]] == ["fail"] * 3
        assert min(distance([card])[0] for card in cards[name]) >= 0.5
    assert [recovery(card).status for card in cards["retrain"]] == ["pass"] * 3


def test_an_entry_of_the_old_audits_claims_no_match():
    (entry,) = load_entries([ROOT / "tests/results/version-1/results"])
    for card in entry.cards:  # as if no attack had found anything
        card.metrics |= {name: card.references.retrained[0].get(name) for name in ATTACKS}
        card.verdict = "matches retraining"
    assert {card.verdict for card in judged_today(entry).cards} == {
        "cannot tell: not audited by depth"
    }
    assert distance(entry.cards)[0] == 1
