"""Messages and progress bars, which go to stderr."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class _ToStderr(logging.Handler):
    """Unlike `StreamHandler`, it follows `sys.stderr` when a notebook or a progress bar replaces that."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


_LOGGER = logging.getLogger("jaxface")
_LOGGER.addHandler(_ToStderr())
_LOGGER.propagate = False
if _LOGGER.level == logging.NOTSET:
    _LOGGER.setLevel(logging.INFO)


def set_stdout_encoding(encoding: str | None = None) -> None:
    """Print in this encoding, or else the stream's own. A letter that it lacks appears as an escape like `\\u6012`."""
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def say(message: str) -> None:
    """Tell the user something that is not a result. `logging.getLogger("jaxface")` can silence or redirect it."""
    _LOGGER.info(one_line(message))


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Show a bar with the time left on stderr, if that is a terminal, and yield what advances it."""
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield lambda amount: None
        return

    from rich.progress import Progress

    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def one_line(text: object) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text))


def share_of(advance: Advance, amount: float) -> Advance:
    """What advances a bar by shares of one piece of its work."""
    return lambda share: advance(share * amount)
