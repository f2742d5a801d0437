"""Drawing a report's figures, in other processes if the command has started some.

They load Matplotlib while this one imports JAX and traces, which leaves the other cores idle.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from jaxface.base.machine import cores
from jaxface.report.document import Picture

if TYPE_CHECKING:
    import xarray as xr

# The methods of `Gallery` that draw, with the slowest first.
PARTS = ("settings", "training", "learnt", "confusions", "answer", "people", "breakdown", "mistakes")
_MOST_PAINTERS = 4
# Each painter is sent the results, so large ones are drawn here.
_MOST_BYTES_SENT = 30e6
_pool: Executor | None = None


def start() -> None:
    """Start the painters. Call it before JAX is imported, and only in a process that jaxface owns."""
    global _pool
    if cores() < 2:
        return
    count = min(cores(), _MOST_PAINTERS)
    with suppress(OSError):  # where no process may be started, the figures are drawn in this one
        pool = ProcessPoolExecutor(count, initializer=_get_ready)
        for _ in range(count):
            pool.submit(int)  # a pool starts its processes only when it has work
        _pool = pool


def stop() -> None:
    """End the painters, without waiting for those that are still loading."""
    if _pool is not None:
        for process in multiprocessing.active_children():
            process.kill()


def draw(results: "xr.Dataset") -> Callable[[str], list[Picture]]:
    """Begin to draw, and return what gives the pictures of one of `PARTS`."""
    sent: dict[str, Future] = {}
    if _pool is not None and results.nbytes < _MOST_BYTES_SENT:
        with suppress(BrokenExecutor):
            sent = {part: _pool.submit(_pictures, results, part) for part in PARTS}

    def pictures(part: str) -> list[Picture]:
        if part in sent:
            with suppress(BrokenExecutor):  # a painter was killed, for memory say
                return sent[part].result()
        return _pictures(results, part)

    return pictures


def _pictures(results: "xr.Dataset", part: str) -> list[Picture]:
    from jaxface.report.figures.gallery import Gallery

    return Gallery(results).pictures(part)


def _get_ready() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):  # the command's own work comes first
        os.nice(10)
    threading.Thread(target=_end_with_the_command, daemon=True).start()

    from jaxface.report.figures import gallery

    gallery.warm_up()


def _end_with_the_command() -> None:
    command = multiprocessing.parent_process()
    assert command is not None
    command.join()
    os._exit(0)
