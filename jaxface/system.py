"""What jaxface asks of the machine: its cores, a cache folder, atomic writes and the terminal."""

import hashlib
import os
import re
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

Advance = Callable[[float], None]
_DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.draft")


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


def cache_folder(part: str) -> Path:
    """A folder in the user's cache, which `JAXFACE_CACHE` moves. It may not exist yet."""
    return Path(os.environ.get("JAXFACE_CACHE") or platformdirs.user_cache_dir("jaxface")) / part


def digest(*parts: object) -> str:
    """A short name for some content. Arrays count by their bytes, wherever they lie, and the rest by `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if hasattr(part, "__array__"):
            import numpy as np

            array = np.asarray(part, order="C")
            hasher.update(str(array.shape).encode())
            hasher.update(repr(array.tolist()).encode() if array.dtype == object else array.reshape(-1).view("u1").data)
            continue
        text = repr(part)
        # The `repr` of an array is abbreviated, so a container that shows one is opened.
        if "rray(" in text and isinstance(part, Mapping | list | tuple):
            text = digest(type(part).__name__, *(part.items() if isinstance(part, Mapping) else part))
        content = text.encode()
        hasher.update(str(len(content)).encode())
        hasher.update(content)
    return hasher.hexdigest()[:20]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that becomes `path` once whole, so that no reader or crash meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_draft(path: Path) -> bool:
    """Whether `replacing` made this file."""
    return _DRAFT_NAME.fullmatch(path.name) is not None and path.is_file()


def set_stdout_encoding(encoding: str | None = None) -> None:
    """Print in this encoding, or else the stream's own. A letter that it lacks appears as an escape like `\\u6012`."""
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(one_line(message), file=sys.stderr, flush=True)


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
