"""Compiled programs that the command keeps for its next run."""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxface.base.files import cache_folder

_UNREADABLE_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache. Call it before JAX is imported, and only in a process that jaxface owns."""
    folder = cache_folder("compiled")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    warnings.filterwarnings("ignore", ".*persistent compilation cache")
    if Path(os.environ["JAX_COMPILATION_CACHE_DIR"]) == folder:
        _delete_unreadable_entries(folder)


def _delete_unreadable_entries(folder: Path) -> None:
    """JAX warns of an entry that it cannot read and compiles again, but stores the result only if the entry is gone.

    The warning names the function and not the entry, so all of that function's entries go.
    """
    show_warning = warnings.showwarning

    def delete_or_show(message: Warning | str, *details: Any, **named_details: Any) -> None:
        unreadable = _UNREADABLE_ENTRY.match(str(message))
        if unreadable is None:
            show_warning(message, *details, **named_details)
            return
        with suppress(OSError):  # a cache that cannot be written to costs only time
            for entry in folder.glob(f"{unreadable[1]}-*"):
                entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _UNREADABLE_ENTRY.pattern)
    warnings.showwarning = delete_or_show
