"""Run a command through a small process, since a child's peak memory starts at its parent's."""

import subprocess
import sys
from time import perf_counter
from typing import NamedTuple

PROBE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6)
"""


class Usage(NamedTuple):
    seconds: float
    code: float
    cpu_seconds: float
    gigabytes: float


def usage(*command, **how):
    start = perf_counter()
    words = subprocess.check_output([sys.executable, "-Sc", PROBE, *map(str, command)], **how)
    return Usage(perf_counter() - start, *map(float, words.split()))
