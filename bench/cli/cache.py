"""Show the cache's size, or clear it."""

import argparse

from unlearnbench.errors import unknown
from unlearnbench.system import cache
from unlearnbench.system.files import cache_folder, writing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("size", "clear"), default="size")
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(cache.KINDS)}; by default all")


def run(arguments: argparse.Namespace) -> None:
    if strangers := set(arguments.kinds) - set(cache.KINDS):
        raise unknown("kind of entry", min(strangers), cache.KINDS)
    print(f"cache: {cache_folder()} (UNLEARNBENCH_CACHE)")
    for kind in arguments.kinds or cache.KINDS:
        files = cache.files(kind)
        size = sum(file.stat().st_size for file in files)
        for file in files if arguments.action == "clear" else ():
            with writing(file):
                file.unlink(missing_ok=True)
        done = " cleared" if arguments.action == "clear" else ""
        print(f"{kind:<9}{len(files):>6} files {size / 2**20:>9.1f} MiB{done}")
