"""The cores that this process has, and the threads that BLAS may wake on them."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_LEAST_SHARED = 1e9
_IS_HELD = threading.Event()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blas_threads_for(multiplications: float) -> AbstractContextManager:
    """One BLAS thread for a small product. Woken threads spin long afterwards, on cores that JAX needs."""
    if multiplications < _LEAST_SHARED and not _IS_HELD.is_set():
        return _limit(1)
    return nullcontext()


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Hold BLAS to so many threads for each caller. The limit is the whole process's, so nothing may change it."""
    with _limit(count):
        _IS_HELD.set()
        try:
            yield
        finally:
            _IS_HELD.clear()


def _limit(count: int) -> AbstractContextManager:
    return _blas("scipy.linalg" in sys.modules).limit(limits=count)


@cache
def _blas(has_scipy: bool) -> Any:
    """The BLAS libraries that are loaded. SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
