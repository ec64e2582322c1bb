"""Find the scorecards that a run must not fall behind."""

from collections.abc import Callable
from pathlib import Path

from unlearnbench.results.scorecard import Scorecard, Status, slug
from unlearnbench.results.store import load_scorecards, read_all
from unlearnbench.system.files import public_path


class Baselines:
    """The user's scorecards at `path`, or with no path the leaderboard's entries in `board`."""

    def __init__(self, path: Path | None, board: Path, trusted: Callable[[Path], Path | None]):
        self.path, self.copy = path, trusted(path or board)
        self.cards = load_scorecards(self.copy, as_baseline=True) if path and self.copy else []

    def of_method(self, suite: str, label: str) -> list[Scorecard]:
        pattern = f"{slug(suite)}-*/{slug(label)}.json"
        cards = self.cards if self.path or not self.copy else read_all(self.copy.glob(pattern))
        return [old for old in cards if old.method.label == label]

    def match(self, card: Scorecard) -> list[Scorecard] | tuple[Status, str]:
        """Return the matching scorecards, or the check's status and message if there are none."""
        candidates = self.of_method(card.suite.name, card.method.label)
        if matching := [old for old in candidates if old.suite.id == card.suite.id]:
            return matching
        where = public_path(self.path) if self.path else "the leaderboard"
        now, remedy = card.suite.model_dump(exclude={"note"}), "--save-baseline makes one"
        differences = [  # for each of the method's other protocols on this suite, the fields
            [key for key in now if getattr(old.suite, key) != now[key]]
            for old in candidates
            if old.suite.name == card.suite.name
        ]
        # A suite that trains its own models decides their digest; else the user's prompts may.
        ours = {"version", "model_digest"} if card.suite.recipe else {"version"}
        outdated = any(
            ours & set(keys) and set(keys) <= {*ours, "model_digest"} for keys in differences
        )
        if not self.path and not outdated:
            return "not-applicable", f"there is no baseline; {remedy}"
        nearest = min(differences, key=len, default=None)
        hint = f" (the nearest differs in {', '.join(nearest)})" if nearest else ""
        return "fail", f"{where} has no {card.method.label} on this protocol{hint}; {remedy}"
