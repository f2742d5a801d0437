"""Which files in a folder may hold its labels, whether or not jaxface can read them."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from jaxface.data.sources.folder import Folder
from jaxface.data.sources.manifest import table_role
from jaxface.data.sources.sheet import IMAGE_SUFFIX, holds_pixels

_TABLES = {".csv", ".tsv", ".jsonl"}
_TEXTS = {".txt", ".json", ".xml", ".lst", ".dat", ".yaml", ".yml"}
_WORKBOOKS = {".xlsx", ".xls", ".ods"}
_BINARIES = {".mat", ".npy", ".parquet", ".pkl"}
_LABEL_NAME = re.compile(r"label|annotation|metadata|ground.?truth|^gt\b", re.IGNORECASE)
_NOT_LABELS = re.compile(r"readme|licen[cs]e|(md5|sha\d*|check)sums?", re.IGNORECASE)
_TOKEN = re.compile(r"""[^\s,;|"'<>:=/\\\[\]{}]+""")
_IMAGE_NAME = re.compile(rf"\w{IMAGE_SUFFIX}\b")
_HEAD_BYTES = 2**16
_ENOUGH_MENTIONS = 5


def find_label_files(folder: Folder) -> list[list[str]]:
    """Each possible set of labels: one file, or files that belong together, such as one for each part of a split."""
    others = sorted(set(folder.names) - set(folder.images))
    if not others:
        return []
    stems = {name.rpartition("/")[2].rsplit(".", 1)[0].casefold() for name in folder.images}
    groups = defaultdict(list)
    for name in others:
        path = PurePosixPath(name.casefold())
        is_side_file = path.stem in stems or path.stem.rpartition("_")[0] in stems
        if not is_side_file and _may_hold_labels(folder, name, stems):
            groups[path.name].append(name)

    by_split: dict[str, list[str]] = defaultdict(list)
    together = []
    for file_name, names in groups.items():
        if len(names) == 1 and table_role(file_name):
            by_split[PurePosixPath(file_name).suffix] += names
        elif len(names) > 1 and (file_name.startswith("metadata.") or all(map(table_role, names))):
            together.append(names)
        else:
            together += [[name] for name in names]
    for names in by_split.values():
        is_one_split = len(set(map(table_role, names))) == len(names)
        together += [names] if is_one_split else [[name] for name in names]
    return sorted(together)


def _may_hold_labels(folder: Folder, name: str, stems: set[str]) -> bool:
    """A file counts if it mentions the images, or is a table or array whose name says that it holds labels."""
    path = PurePosixPath(name.casefold())
    if path.suffix in _WORKBOOKS:
        return True
    if path.suffix in _TABLES | _BINARIES and _LABEL_NAME.search(path.stem):
        return True
    if path.suffix not in _TABLES | _TEXTS or _NOT_LABELS.match(path.stem):
        return False
    if path.suffix in _TABLES and holds_pixels(folder.root / name):
        return True
    with (folder.root / name).open("rb") as file:
        # Without its zero bytes, a file in any encoding shows its file names. It is not read this way.
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode(errors="replace").casefold()
    image_names = _IMAGE_NAME.findall(head)
    if path.suffix in _TABLES and image_names:
        return True
    stems_named = set(_TOKEN.findall(head)) & stems
    if path.suffix not in _TABLES and not _LABEL_NAME.search(name):  # any text holds numbers
        stems_named = {stem for stem in stems_named if not stem.isdigit()}
    return max(len(image_names), len(stems_named)) >= min(_ENOUGH_MENTIONS, max(len(stems), 1))
