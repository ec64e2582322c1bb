"""No run loses another's scorecard, and a folder that many runs wrote to stays usable."""

import multiprocessing
from pathlib import Path

import pytest
from cards import make_card, weights
from support import cli, flat, tree, write

from unlearnbench import load_scorecards
from unlearnbench.errors import BenchError
from unlearnbench.results.scorecard import CheckResult
from unlearnbench.results.store import save_baseline, save_scorecard

FOLDER = Path("cards")
GOOD, BAD = (0, 90, 90, 90), (50, 90, 90, 90)


def run(mark, after=GOOD, file=None, **fields):
    return make_card(after, weights=weights(mark, file), **fields)


def stored():
    return sorted(int(load_scorecards(f)[0].weights.sha256, 16) for f in FOLDER.rglob("*.json"))


def test_a_rerun_takes_the_usual_path_and_keeps_other_weights():
    paths = {save_scorecard(card, FOLDER) for card in (run(1, BAD), run(2), run(2), run(3), run(2))}
    assert paths == {FOLDER / run(1).file_name} and set(stored()) == {1, 2, 3}
    assert load_scorecards(FOLDER) == [run(2)]
    assert "GREEN" in cli("check", FOLDER) and "mine" in cli("leaderboard", FOLDER)
    assert "B - A" in cli("compare", FOLDER, FOLDER)


def test_repeating_a_run_adds_no_file():
    for _ in range(3):
        save_scorecard(run(1), FOLDER)
    assert len(tree(FOLDER)) == 1


def test_each_checkpoint_file_counts():
    for card in run(1, BAD, "a.pt"), run(2, GOOD, "b.pt"), run(3, GOOD, "b.pt"):
        save_scorecard(card, FOLDER)
    assert stored() == [1, 2, 3] and len(load_scorecards(FOLDER)) == 2
    out = flat(cli("check", FOLDER, code=1))
    assert "mine (a.pt) on made-up, seed 0, forgets-fa" in out and "mine (b.pt)" in out
    assert cli("leaderboard", FOLDER).count("mine") >= 2 and cli("compare", FOLDER, FOLDER)
    save_scorecard(run(4, GOOD, "a.pt"), FOLDER)
    assert "GREEN" in cli("check", FOLDER)


@pytest.mark.parametrize(
    "more", [{"required": ["recovery"]}, {"metrics": {"relearned": 9.0}}, {"retrained": [{}]}]
)
@pytest.mark.parametrize("thorough_first", [True, False])
def test_the_more_thorough_scorecard_counts(more, thorough_first):
    for card in [run(1), run(1, **more)][:: -1 if thorough_first else 1]:
        save_scorecard(card, FOLDER)
        save_baseline([card], Path("base.json"))
    assert load_scorecards(FOLDER) == load_scorecards("base.json") == [run(1, **more)]


def test_a_file_that_cannot_be_read_is_kept():
    write(FOLDER / run(1).file_name, '{"schema_version": 99}')
    save_scorecard(run(1), FOLDER)
    assert b'{"schema_version": 99}' in tree(FOLDER).values()
    assert load_scorecards(FOLDER) == [run(1)]


@pytest.mark.parametrize("baseline", [FOLDER, FOLDER / run(1).file_name, Path()])
def test_a_run_leaves_its_baseline_as_it_was(baseline):
    save_scorecard(run(1), FOLDER)
    before = tree(FOLDER)
    for card in run(2, BAD), run(3, BAD), run(4, seed=1):
        save_scorecard(card, FOLDER, [baseline])
    assert before.items() <= tree(FOLDER).items() and stored() == [1, 2, 3, 4]
    assert load_scorecards(baseline, as_baseline=True) == [run(1)]
    assert run(3, BAD) in load_scorecards(FOLDER)
    assert "regression" in cli("check", FOLDER, f"--baseline={baseline}", code=1).splitlines()[-1]


def test_accepting_a_run_makes_it_the_folders_one_baseline():
    for card in run(1, file="a.pt"), run(2, file="b.pt"):
        save_scorecard(card, FOLDER)
    save_scorecard(new := run(3, file="c.pt"), FOLDER, [FOLDER])
    save_baseline([new], FOLDER)
    assert load_scorecards(FOLDER) == load_scorecards(FOLDER, as_baseline=True) == [new]
    assert stored() == [1, 2, 3]


def test_a_red_run_is_not_saved_as_a_baseline():
    save_baseline([run(1)], Path("base.json"))
    for card in run(2, BAD), run(3, name="other"):
        save_scorecard(card, FOLDER)
    out = flat(cli("check", FOLDER, "--save-baseline=base.json", code=1))
    assert "the red runs of mine were not saved to base.json" in out
    assert [int(card.weights.sha256, 16) for card in load_scorecards("base.json")] == [1, 3]


def test_runs_that_save_one_baseline_at_once_lose_nothing():
    def save(name):
        for seed in range(5):
            save_baseline([make_card(name=name, seed=seed)], Path("base.json"))

    runs = [multiprocessing.get_context("fork").Process(target=save, args=n) for n in "abcd"]
    for one in runs:
        one.start()
    for one in runs:
        one.join()
    assert len(load_scorecards("base.json")) == 20 and list(tree(".")) == [Path("base.json")]


def test_a_baseline_never_grows_past_what_can_be_read(monkeypatch):
    save_baseline([run(1)], file := Path("base.json"))
    monkeypatch.setattr("unlearnbench.results.store.MAX_BYTES", file.stat().st_size + 10)
    with pytest.raises(BenchError, match="give --save-baseline a folder"):
        save_baseline([run(1, seed=1)], file)
    assert load_scorecards(file) == [run(1)]


@pytest.mark.parametrize("change", ["outputs", "check"])
def test_a_thorough_green_run_hides_no_red_one_of_the_same_weights(change):
    fast = CheckResult(group="cost", name="cost", status="pass", message="fast enough")
    green = run(1).model_copy(update={"required": ["retains"], "checks": [fast]})
    slow = CheckResult(group="cost", name="cost", status="fail", message="too slow")
    red = run(1, BAD) if change == "outputs" else run(1).model_copy(update={"checks": [slow]})
    assert green.passed and (red.correct != green.correct or not red.passed)
    save_scorecard(green, FOLDER)
    save_scorecard(red, FOLDER)
    assert load_scorecards(FOLDER) == [red] and stored() == [1, 1]
    assert "RED" in cli("check", FOLDER, code=1)
