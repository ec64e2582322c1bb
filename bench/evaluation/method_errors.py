"""Report what a method's own code raises as that method's failure."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path

from unlearnbench.errors import BenchError, MethodError

# Frames that only lead to a method's code say nothing to its author.
PACKAGE = Path(__file__).parents[1]
HIDDEN = (*(str(PACKAGE / name) for name in ("evaluation", "runtime", "jobs")), contextlib.__file__)
GRACE = 30  # the seconds allowed for an import or one batch, where the time limit is below that


@contextlib.contextmanager
def as_method_error(what: str) -> Iterator[None]:
    """Turn any exception into a MethodError, also those of `sys.exit` and `pytest.skip`."""
    try:
        yield
    except (BenchError, KeyboardInterrupt):
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        shown = [frame for frame in frames if not frame.filename.startswith(HIDDEN)]
        where = "".join(traceback.format_list(shown[:8])).rstrip()
        raise MethodError(f"{what} raised {type(error).__name__}: {error}\n{where}") from error
