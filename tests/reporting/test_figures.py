"""What the figures hold, from made-up scorecards."""

import pytest
from cards import make_card

from unlearnbench.reporting.figures import comparison, one_run
from unlearnbench.reporting.figures.trade_off import fa_against_rs
from unlearnbench.reporting.run import Run


def values(figure, *fields):
    return [tuple(row[field] for field in fields) for row in figure.spec["data"]["values"]]


def test_shifts_name_the_groups_on_a_scale_that_leaves_the_forgotten_class_out():
    figure = one_run.shifts(Run([make_card((0, 96, 85, 90))], Run([make_card(name="retrain")])))
    assert values(figure, "name", "value") == [("class2", -5), ("class3", 0), ("class1", 6)]
    assert figure.spec["layer"][0]["encoding"]["x"]["scale"]["domain"] == [-5, 6]


def test_of_many_groups_those_that_change_most_are_shown():
    run = Run([make_card((0, *[90] * 40, 60))])
    assert ("class41", -30) in values(one_run.shifts(run), "name", "value")
    cells = values(comparison.shifts([run]), "column", "value")
    assert ("class41", -30) in cells and len(cells) == 14


def test_the_flow_pools_the_seeds():
    run = Run([make_card((0, 90, 90, 90)), make_card((50, 90, 90, 90), seed=1)])
    assert run.flow() == pytest.approx({"class1": 75, "class0": 25})


def test_a_grid_is_joined_in_order_of_value_and_settings_on_one_spot_share_a_label():
    def run(strength, fa):
        card = make_card((fa, 90, 90, 90))
        card.method.explicit = {"strength": strength}
        return Run([card])

    figure = fa_against_rs([run(10, 0), run(0.5, 80), run(2, 0)])
    assert values(figure, "fa", "text") == [(80, "0.5"), (0, "2, 10"), (0, "")]
