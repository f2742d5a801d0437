"""The names in a manifest → the files that they mean."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxface.base.errors import Choice, InputError, ask, some
from jaxface.data.storage import tree

_IMAGE_FOLDER = re.compile(r"(images?|imgs?|photos?|pictures?|pics|faces|frames|jpe?g|png)([ _-].*)?", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_MOST_CHOICES = 6


class Located(NamedTuple):
    """A file for each name, which need not exist, and a notice if they had to be searched for."""

    files: list[str]
    notice: str | None = None


def locate(names: Sequence[str], manifest: Path, root: Path | None, tree_root: Path | None) -> Located:
    """Find each name below `root`, or else beside the manifest.

    If most are not there, they are searched for below that folder, in the rest of the folder that the user
    named (`tree_root`), and in a neighbour called `images` or the like. A name must have only one match.
    """
    base = root or manifest.parent
    direct = [os.path.join(base, name) for name in names]  # noqa: PTH118
    missing = {name for name, file in zip(names, direct, strict=True) if not os.path.isfile(file)}  # noqa: PTH113
    if not missing:
        return Located(direct)

    found = _respelt(missing, base)
    notice = None
    if _is_most(missing - found.keys(), names):
        areas = [base] if root else _areas(base, tree_root)
        found = _search(set(names), areas, manifest)
        folder = os.path.commonpath([Path(file).parent for file in found.values()])
        notice = f"The images that {manifest.name} names were found in {folder}."
    return Located([found.get(name, file) for name, file in zip(names, direct, strict=True)], notice)


def _is_most(part: Iterable[str], names: Iterable[str]) -> bool:
    return 2 * len(set(part)) > len(set(names))


def _fold(name: str) -> str:
    """Windows and macOS ignore case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def _spellings(file_name: str) -> set[str]:
    """A file may be named with or without its extension."""
    return {_fold(file_name), _fold(file_name.rpartition(".")[0] or file_name)}


def _index(files: Iterable[Path]) -> dict[str, list[Path]]:
    """The files that each spelling of a file name could mean."""
    index = defaultdict(list)
    for file in files:
        for spelling in _spellings(file.name):
            index[spelling].append(file)
    return index


def _images_below(areas: list[Path]) -> Iterator[Path]:
    for area in areas:
        if area.is_dir():
            yield from (area / name for name in tree.list_files(area) if tree.is_image(area, name))


def _respelt(names: set[str], base: Path) -> dict[str, str]:
    """The files in the very folder named, whose names differ only in case or in having an extension."""
    folders = defaultdict(list)
    for name in sorted(names):
        folder, _, file_name = name.rpartition("/")
        folders[base / folder].append((name, file_name))
    found = {}
    for directory, wanted in folders.items():
        if not directory.is_dir():
            continue
        file_names = [path.name for path in sorted(directory.iterdir()) if path.is_file()]
        index = _index(directory / name for name in file_names if tree.is_image(directory, name))
        for name, file_name in wanted:
            matches = index.get(_fold(file_name), [])
            if len(matches) > 1:
                raise InputError(f"{name} could be {some(matches, 3, ' or ')}; give the whole name in the manifest.")
            if matches:
                found[name] = str(matches[0])
    return found


def _areas(base: Path, tree_root: Path | None) -> list[Path]:
    """The folders to search, with `base` first."""
    if tree_root:
        return [base, tree_root]
    return [base, *sorted(path for path in base.parent.iterdir() if _IMAGE_FOLDER.fullmatch(path.name))]


def _search(names: set[str], areas: list[Path], manifest: Path) -> dict[str, str]:
    """Match names to the ends of the paths in the first area, or else in all the others."""
    for group in (areas[:1], areas[1:]):
        index = _index(_images_below(group))
        candidates = {name: _matches(name, index) for name in sorted(names)}
        matches = {name: files for name, files in candidates.items() if files}
        if _is_most(names - matches.keys(), names):
            continue
        for name, files in matches.items():
            if len(files) > 1:
                raise _which_folder(manifest, name, files)
        return {name: str(files[0]) for name, files in matches.items()}

    # Names are often relative to the folder above, where a script ran.
    parent = areas[0].parent
    above = {name: parent / name for name in names if "/" in name and (parent / name).is_file()}
    if not _is_most(names - above.keys(), names):
        return {name: str(file) for name, file in above.items()}
    raise InputError(
        f"{manifest} names images that are not in {areas[0]}, such as {min(names)}: the file is missing. "
        'Say where they are, as in data.root = "path/to/images".'
    )


def _matches(name: str, index: dict[str, list[Path]]) -> list[Path]:
    """The files whose folders end as the name's do. A path from another machine need only end alike."""
    *folders, file_name = _fold(name).split("/")
    folders = [folder for folder in folders if folder not in ("", ".")]
    shared = {file: _shared_folders(folders, file) for file in index.get(file_name, ())}
    needed = max(shared.values(), default=0) if _ABSOLUTE.match(name) else len(folders)
    return [file for file, count in shared.items() if count == needed]


def _shared_folders(folders: list[str], file: Path) -> int:
    count = 0
    for named, real in zip(reversed(folders), reversed(file.parts[:-1]), strict=False):
        if named != _fold(real):
            break
        count += 1
    return count


def _which_folder(manifest: Path, name: str, files: list[Path]) -> InputError:
    folders_in_name = 0 if _ABSOLUTE.match(name) else name.count("/")
    roots = dict.fromkeys(file.parents[folders_in_name] for file in files)
    choices = [Choice(f"They are in {root.name}", {"data.root": root.as_posix()}) for root in roots]
    question = f"{manifest} names {name}, but {len(files)} files match that. Where are its images?"
    return ask(question, choices[:_MOST_CHOICES])
