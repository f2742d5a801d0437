"""The user's cache folder, and files that are written whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.draft")


def cache_folder(part: str) -> Path:
    """A folder in the user's cache, which `JAXFACE_CACHE` moves. It may not exist yet."""
    return Path(os.environ.get("JAXFACE_CACHE") or platformdirs.user_cache_dir("jaxface")) / part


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
