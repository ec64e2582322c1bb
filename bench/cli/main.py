"""The command line. Each command is a module in the entry-point group `unlearnbench.commands`.

A command has `configure(parser)` and `run(arguments)`, and is imported only when it is named.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from unlearnbench.errors import BenchError, unknown
from unlearnbench.system.imports import installed, summary_of
from unlearnbench.system.process import tune_process

INTERRUPTED, BAD_INPUT = 2, 4  # pytest's exit codes


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BenchError(f"{message}; see `{self.prog} --help`")


def dispatch(words: Sequence[str]) -> int:
    commands = {point.name: point for point in installed().select(group="unlearnbench.commands")}
    if not words or words[0] in ("-h", "--help"):
        print("usage: unlearnbench COMMAND [--help]\n")
        for name, point in commands.items():
            print(f"  {name:<13}{summary_of(point.value)}")
        return 0
    if words[0] == "--version":
        print(version("unlearnbench"))
        return 0
    if words[0] not in commands:
        raise unknown("command", words[0], commands)
    command = commands[words[0]].load()
    parser = Parser(f"unlearnbench {words[0]}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    arguments = argparse.Namespace(words=list(words))
    if parser.get_default("takes_other_options"):
        parser.parse_known_args(words[1:], arguments)
    else:
        parser.parse_args(words[1:], arguments)
    return int(command.run(arguments) or 0)


def main(words: Sequence[str] | None = None) -> int:
    if words is None:  # the process is ours
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        tune_process()
        atexit.register(gc.freeze)
    try:
        return dispatch(sys.argv[1:] if words is None else words)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:  # as in `unlearnbench leaderboard | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except KeyboardInterrupt:
        print("interrupted; training and encoding resume on the next run", file=sys.stderr)
        return INTERRUPTED
