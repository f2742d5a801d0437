"""Which files in a folder may hold its labels, whether or not jaxface can read them."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from jaxface.data.sources.folder import Folder
from jaxface.data.sources.manifest import table_role
from jaxface.data.sources.table_formats import IMAGE_SUFFIX, holds_pixels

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
    stems = {_stem(name) for name in folder.images}
    same_name = defaultdict(list)
    for name in others:
        path = PurePosixPath(name.casefold())
        is_side_file = path.stem in stems or path.stem.rpartition("_")[0] in stems
        if not is_side_file and _may_hold_labels(folder, name, stems):
            same_name[path.name].append(name)
    return sorted(_group(same_name))


def _stem(name: str) -> str:
    """`happy/A.png` → `a`, without the cost of making a path."""
    file_name = name.rpartition("/")[2]
    return file_name.rsplit(".", 1)[0].casefold()


def _group(same_name: dict[str, list[str]]) -> list[list[str]]:
    """Sets of labels, from the label files that have each file name.

    `train/labels.csv` and `test/labels.csv` are one set, and so are `train.csv` and `test.csv`.
    """
    groups = []
    named_for_a_role: dict[str, list[str]] = defaultdict(list)  # by their extension
    for file_name, names in same_name.items():
        if len(names) == 1 and table_role(file_name):
            named_for_a_role[PurePosixPath(file_name).suffix] += names
        elif file_name.startswith("metadata.") or all(table_role(name) for name in names):
            groups.append(names)
        else:
            groups += [[name] for name in names]
    for names in named_for_a_role.values():
        roles = {table_role(name) for name in names}
        if len(roles) == len(names):
            groups.append(names)
        else:
            groups += [[name] for name in names]
    return groups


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
    mentions = max(len(image_names), len(stems_named))
    return mentions > 0 and mentions >= min(_ENOUGH_MENTIONS, len(stems))
