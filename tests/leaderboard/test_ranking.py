"""The ranking rule."""

import copy

from unlearnbench.leaderboard.ranking import Standing, assign_ranks, table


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
