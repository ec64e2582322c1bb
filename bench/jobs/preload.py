"""Imported once by the server that forks the workers, so that each starts with torch loaded."""

import atexit
import gc
import os

from unlearnbench.system.process import tune_process

tune_process()

import unlearnbench.jobs.runner  # noqa: E402, F401

gc.freeze()
atexit.register(os._exit, 0)  # the server holds nothing, and tearing torch down takes a second
