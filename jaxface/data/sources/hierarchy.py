"""What the folders above some images tell apart: the parts of a split, and any other levels that vary."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxface.base.errors import some
from jaxface.data.labels.columns import same_groups
from jaxface.data.labels.roles import SplitName, read_split_name

_STORAGE = re.compile(
    r"(batch|part|shard|chunk|disk|disc|dvd|cd|vol|volume|folder|dir|archive|fold|images?|imgs?)[ _-]?\d*"
    r"|(aligned|originals?|raw|cropped|crops|resized|processed|thumbnails|thumbs|backup|copy)([ _-].*)?",
    re.IGNORECASE,
)
# The names of the folders within each folder, which is given by the parts of its path.
_Children = Mapping[tuple[str, ...], set[str]]


class Level(NamedTuple):
    """Each image's folder at one depth, not counting split folders; blank for an image that lies higher."""

    depth: int
    folders: list[str]

    @property
    def is_storage(self) -> bool:
        """Whether the names, such as `batch1` or `aligned`, say how files are kept and not what they show."""
        return all(_STORAGE.fullmatch(name) for name in set(self.folders) - {""})

    def examples(self) -> str:
        return some(sorted(set(self.folders) - {""}), 3)


class _Directory(NamedTuple):
    """The role that a directory's path gives, and its other folders by their position in that path."""

    role: str
    folders: dict[int, str]


class Hierarchy:
    """The folders of some relative paths.

    Attributes:
        roles: each path's part of the split (blank outside it), or None where the folders make no split.
        levels: the levels that vary, from the top, without those that repeat a higher one.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        parents = [path.rpartition("/")[0] for path in paths]
        self._sizes = Counter(parents)
        self._directories = _read_directories(list(self._sizes))

        roles = [self._directories[parent].role for parent in parents]
        self.roles = roles if any(roles) else None
        self.levels: list[Level] = []
        names = {parent: list(directory.folders.values()) for parent, directory in self._directories.items()}
        for depth in range(max(map(len, names.values()), default=0)):
            folder_of = {parent: own[depth] if depth < len(own) else "" for parent, own in names.items()}
            folders = [folder_of[parent] for parent in parents]
            varies = len(set(folder_of.values()) - {""}) > 1
            if varies and not any(same_groups(folders, higher.folders) for higher in self.levels):
                self.levels.append(Level(depth, folders))

    def pattern(self, fields: Mapping[str, Level]) -> str:
        """The `data.pattern` that reads each of these levels as a column."""
        deepest = max(level.depth for level in fields.values())
        deep_enough = [parent for parent in self._sizes if len(self._directories[parent].folders) > deepest]
        example = max(deep_enough, key=self._sizes.__getitem__)
        positions = list(self._directories[example].folders)
        parts = ["*"] * len(example.split("/"))
        for name, level in fields.items():
            parts[positions[level.depth]] = f"{{{name}}}"
        depths_differ = len({parent.count("/") for parent in self._sizes}) > 1
        if depths_differ:
            return "/".join([*parts[: positions[deepest] + 1], "**", "*"])
        highest = min(positions[level.depth] for level in fields.values())
        return "/".join([*parts[highest:], "*"])


def _read_directories(parents: list[str]) -> dict[str, _Directory]:
    """What each folder that holds images says, given the folders beside those on its path."""
    paths = {parent: tuple(parent.split("/")) if parent else () for parent in parents}
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths.values():
        for position, name in enumerate(parts):
            children[parts[:position]].add(name)
    split_names: dict[str, SplitName] = {}
    for above in children:
        split_names |= _split_folders(above, children)

    return {parent: _read_directory(parts, split_names, children) for parent, parts in paths.items()}


def _read_directory(parts: tuple[str, ...], split_names: Mapping[str, SplitName], children: _Children) -> _Directory:
    role = ""
    folders = {}
    for position, name in enumerate(parts):
        split_name = split_names.get(name)
        if split_name and not role:
            role = split_name.role
            if split_name.rest:
                folders[position] = split_name.rest
            continue
        repeats_the_role = split_name and len(children[parts[:position]]) == 1  # as in train/train/
        if not repeats_the_role:
            folders[position] = name
    return _Directory(role, folders)


def _split_folders(above: tuple[str, ...], children: _Children) -> dict[str, SplitName]:
    """Those of one folder's children that make a split. A `valid` beside `invalid` is a class."""
    named = {}
    for name in children[above]:
        if split := read_split_name(name):
            named[name] = split
    roles = {split.role for split in named.values()}
    training_has_folders = any(split.role == "train" and (*above, name) in children for name, split in named.items())
    several_roles = len(roles) > 1 and ("train" in roles or len(named) == len(children[above]))
    if not several_roles and not (training_has_folders and len(children[above]) > 1):
        return {}
    if len(set(named.values())) > len(roles):  # such as train_happy and train_sad
        return named
    return {name: split._replace(rest="") for name, split in named.items()}
