"""Our flags inside pytest, where a project may have a `--seed` or a `--method` of its own.

We register only `--unlearnbench-seed`. A bare `--seed` stands for it if nobody else takes that.
"""

from collections.abc import Sequence

from unlearnbench.jobs.options import FLAGS

BARE = {f"--{field.alias}" for field in FLAGS.values()}


def prefixed(flag: str) -> str:
    return f"--unlearnbench-{flag.removeprefix('--')}"


def bare_flags(words: Sequence[str]) -> set[str]:
    return {word.partition("=")[0] for word in words} & BARE


def with_prefixes(words: Sequence[str], unclaimed: Sequence[str]) -> list[str]:
    """Return the command line, with a prefix on each of our flags that is among `unclaimed`."""
    ours = bare_flags(unclaimed)
    return [prefixed(word) if word.partition("=")[0] in ours else word for word in words]
