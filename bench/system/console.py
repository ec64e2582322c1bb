"""Progress bars with the time left."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(what: str, total: int | None, done: int = 0) -> "tqdm[NoReturn]":
    """A bar that short work never shows, and that adds a line to a log only twice a minute."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=what,
        total=total,
        initial=done,
        unit=" images",
        leave=False,
        delay=2 if terminal else 10,
        mininterval=0.2 if terminal else 30,
        maxinterval=30,
    )


def printable(text: str) -> str:
    """One line of text with no control characters, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
