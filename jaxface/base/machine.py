"""The cores that this process has, and the threads that BLAS may wake on them."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blas_threads_for(multiplications: float) -> AbstractContextManager:
    """One BLAS thread for a small product. Woken threads spin long afterwards, on cores that JAX needs."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1) if multiplications < 1e9 else nullcontext()


@cache
def _blas(has_scipy: bool) -> Any:
    """The BLAS libraries that are loaded. SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
