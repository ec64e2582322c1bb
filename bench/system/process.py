"""Settings for a process that is ours alone. A library call never makes them."""

import ctypes
import gc
import os
import platform
import signal
import sys
import threading
from functools import cache
from multiprocessing import parent_process


@cache
def keep_freed_memory() -> None:
    """Stop glibc from unmapping each freed activation, only to fault it in on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 512 << 20)


def tune_process() -> None:
    """Importing torch makes many objects and little garbage, so collect it rarely."""
    gc.set_threshold(100_000)
    keep_freed_memory()


def die_with_parent() -> None:
    """End this worker, and any process that it starts, as soon as its parent is gone."""
    parent = parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel signals when the parent's end of this pipe closes, whatever we are doing then.
        os.setpgid(0, 0)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    else:
        threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()
    if not parent.is_alive():
        os._exit(1)
