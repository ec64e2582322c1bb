"""Show the cache's size, or clear it."""

import argparse

from unlearnbench.errors import unknown
from unlearnbench.system import cache
from unlearnbench.system.files import cache_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("size", "clear"), default="size")
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(cache.KINDS)}; by default all")


def run(arguments: argparse.Namespace) -> None:
    if strangers := set(arguments.kinds) - set(cache.KINDS):
        raise unknown("kind of entry", min(strangers), cache.KINDS)
    print(f"cache: {cache_folder()} (UNLEARNBENCH_CACHE)")
    for kind in arguments.kinds or cache.KINDS:
        entries, done = cache.entries(kind), ""
        size = sum(file.stat().st_size for files in entries.values() for file in files)
        if arguments.action == "clear":
            busy = sum(not cache.remove(kind, name, files) for name, files in entries.items())
            done = " cleared" + (f", but for {busy} that a run is building" if busy else "")
        print(f"{kind:<9}{len(entries):>6} entries {size / 2**20:>9.1f} MiB{done}")
