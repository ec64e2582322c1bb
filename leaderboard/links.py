"""Where each entry is on the site."""

from unlearnbench.leaderboard.entries import Entry
from unlearnbench.reporting.run import Run
from unlearnbench.results.scorecard import slug


def page_of(entry: Entry) -> str:
    return f"method-{slug(entry.card.method.name)}.html"


def anchor_of(entry: Entry) -> str:
    """Return its place on its method's page, which may hold other settings on the same protocol."""
    card, label = entry.card, Run(entry.cards).label
    return f"p{card.suite.id}" + ("" if label == card.method.name else f"-{slug(label)}")


def address_of(entry: Entry) -> str:
    return f"{page_of(entry)}#{anchor_of(entry)}"
