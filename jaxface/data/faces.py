"""A set of faces: one table, and the way to its pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxface.base.errors import Choice, InputError, brief, some, suggest
from jaxface.data.images import pixels
from jaxface.data.labels.columns import BOX, COORDINATES, EYES, NOT_LABELS, column_name
from jaxface.data.labels.names import in_order, merge_spellings, spelling_key
from jaxface.data.labels.roles import read_roles
from jaxface.data.options import DEFAULT_DETECTOR, View, make_view
from jaxface.interfaces.keys import checked_arguments

IN_MEMORY = "the arrays given"


class Origin(NamedTuple):
    """Where a column came from, and what the user called it there."""

    place: str
    alias: str = ""


@dataclass(frozen=True, eq=False)
class Faces:
    """A set of faces, as `load` returns it: a table with a row for each image, and the way to their pixels.

    Edit or add columns as you like, but choose rows with `take` or `where`, which keep the pixels in step.

    Attributes:
        table: a pandas `DataFrame` of `path`, `subject` where the people are known, and the label columns.
        layout: how the source was read, such as `"folders"`, `"manifest"` or `"demo"`.
        source: the source's name or absolute path.
        notices: what is worth knowing about how it was read, such as spellings that were merged.
        skipped: each file that `skip_bad` left out, with the reason.

    Example:
        >>> len(faces)
        480
        >>> list(faces.table.columns)
        ['path', 'subject', 'pose', 'expression', 'eyes']
    """

    table: pd.DataFrame = field(repr=False)
    store: pixels.Store = field(repr=False)
    layout: str
    source: str = ""
    notices: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # what `load` was given
    origins: Mapping[str, Origin] = field(default_factory=dict, repr=False)
    possible_people: tuple[Choice, ...] = field(default=(), repr=False)  # folders or tables that were not read
    bits: int | None = field(default=None, repr=False)  # of a 16-bit array, before it became grey levels

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], store: pixels.Store, layout: str, **rest: Any) -> "Faces":
        """Tidy the names that a source gave."""
        table, notices = dict(columns), list(rest.pop("notices", ()))
        for name in [name for name in table if name not in ("path", "split", *COORDINATES)]:
            table[name], merged = merge_spellings(table[name], name)
            notices += merged
        if "split" in table:
            table["split"] = read_roles(table["split"])
        table["path"] = [path.encode(errors="replace").decode() for path in table["path"]]
        return cls(pd.DataFrame(table), store, layout, notices=tuple(notices), **rest)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_images(self) -> bool:
        return not isinstance(self.store, np.ndarray) or self.store.ndim > 2

    @property
    def label_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in NOT_LABELS]

    @property
    def main_label(self) -> str | None:
        return "label" if "label" in self.table else next(iter(self.label_columns), None)

    def origin(self, column: str) -> Origin:
        return self.origins.get(column, Origin("the table of faces"))

    def column(self, name: str) -> list[str]:
        return [str(value) for value in self.table[name].to_numpy(object, na_value="")]

    def images(
        self,
        height: int | None = None,
        width: int | None = None,
        crop: str = "none",
        margin: float = 0.0,
        detector: str = DEFAULT_DETECTOR,
        color: bool = False,
    ) -> np.ndarray:
        """Decode, crop and resize the images. The arguments are the keys of a sweep's `[image]`.

        Args:
            height, width: the size in pixels. Give both or neither. With neither, a crop has its own default size,
                and uncropped images keep the size at which they are stored.
            crop: `"none"`, `"face"`, `"aligned"`, `"aligned+face"`, `"eyes"` or `"box"`.
            margin: how much to enlarge a `face`, `aligned` or `box` crop, as a share of its size on each side.
            detector: `"yunet"` or `"cascade"`, for the crops that must find the face.
            color: whether to keep colour. Otherwise the images are grey.

        Returns:
            A uint8 array (image, height, width) in the table's order, or (image, height, width, 3) with `color`.

        Example:
            >>> faces.images(height=15, width=16).shape
            (480, 15, 16)
        """
        if not self.has_images:
            raise InputError(f"{self.source} holds features, not images.")
        keys = {"height": height, "width": width, "crop": crop, "margin": margin, "detector": detector, "color": color}
        return self.see(make_view(**checked_arguments("image", make_view, keys))).pixels

    def reader(self, depth: int | None = None) -> pixels.Reader:
        if not self.table.index.equals(pd.RangeIndex(len(self.store))):
            raise InputError("rows of faces.table were moved or removed in place; use faces.take(rows).")
        return pixels.Reader(self.store, self.column("path"), depth)

    def see(self, view: View, label: str | None = None, reader: pixels.Reader | None = None) -> pixels.Seen:
        """The pixels for a view. Too many undetected faces are an error, counted by `label`."""
        reader = reader or self.reader()
        return reader.see(view, self.regions(view), lambda missed: self.describe_misses(missed, label))

    def regions(self, view: View) -> np.ndarray | None:
        """Each image's box or eyes, if the view crops by them. Unknown coordinates are NaN.

        If no eyes are given at all, this is None, and the detector finds them.
        """
        columns = {"eyes": EYES, "box": BOX}.get(view.crop)
        if columns is None or not self.has_images:
            return None
        if view.crop == "eyes" and self.table.filter(EYES).isna().all(axis=None):
            return None
        if not set(columns) <= set(self.table):
            raise InputError(
                f"image.crop = {view.crop!r} needs the columns {some(columns)} from a manifest; "
                "without them, use image.crop = 'face'."
            )
        return np.ascontiguousarray(self.table[list(columns)].to_numpy(float))

    def without(self, faults: Mapping[int, str], skip_bad: bool) -> "Faces":
        """The faces without some faulty rows, if they may be skipped."""
        if not faults:
            return self
        names = self.column("path")
        reasons = [f"{names[row]}: {reason}" for row, reason in faults.items()]
        if not skip_bad or len(faults) == len(self):
            raise pixels.refuse(reasons)
        kept = self.take([row for row in range(len(self)) if row not in faults])
        return replace(kept, skipped=(*self.skipped, *reasons))

    def describe_misses(self, missed: np.ndarray, label: str | None) -> str:
        text = f"no face was found in {missed.sum():,} of {len(self):,} images"
        if label := label or self.main_label:
            classes = self.column(label)
            misses = Counter(np.array(classes)[missed].tolist())
            text += f" ({some((f'{name}: {misses[name]} of {n}' for name, n in sorted(Counter(classes).items())), 12)})"
        return f"{text}: {some(self.table['path'][missed], 5)}."

    def take(self, rows: Any) -> "Faces":
        """Choose rows by position, with their pixels.

        Args:
            rows: a list or array of positions, or a boolean mask with an entry for each row.

        Returns:
            New `Faces` with those rows in that order, numbered from 0.

        Example:
            >>> len(faces.take([0, 5, 9]))
            3
            >>> len(faces.take(faces.table["subject"] == "p01"))
            32
        """
        rows = np.arange(len(self.reader().store))[np.asarray(rows)]
        store = self.store[rows] if isinstance(self.store, np.ndarray) else [self.store[i] for i in rows.tolist()]
        return replace(self, table=self.table.take(rows).reset_index(drop=True), store=store)

    def where(self, keep: Mapping[str, Any], drop: Mapping[str, Any] | None = None) -> "Faces":
        """Choose rows by their values, as `data.where` and `data.exclude` do. Case does not matter.

        Args:
            keep: for each column, a value or a list of values. A row must match in every one of these columns.
            drop: the same, but a row is left out if it matches in any of these columns.

        Returns:
            `Faces` with the rows that are left, in their order.

        Raises:
            InputError: if a column is unknown, no image has a value in `keep`, or no row is left.

        Example:
            >>> turned = faces.where({"pose": ["left", "right"]}, drop={"eyes": "sunglasses"})
            >>> len(turned)
            120
        """
        if not keep and not drop:
            return self
        chosen = np.ones(len(self), bool)
        notices = list(self.notices)
        for key, tests in (("where", keep), ("exclude", drop or {})):
            for name, wanted in tests.items():
                column = self.find_column(name, f"data.{key}")
                values = self.column(column)
                present = {spelling_key(value, column == "subject"): value for value in set(values)}
                matching = set()
                for value in map(str, wanted if isinstance(wanted, list | tuple) else [wanted]):
                    match = present.get(spelling_key(value, column == "subject"))
                    fault = f"data.{key} names {name} = {brief(value)}, which no image has"
                    if match is not None:
                        matching.add(match)
                    elif key == "where":
                        raise InputError(f"{fault}; {suggest(value, in_order(values))}")
                    else:
                        notices.append(f"{fault}.")
                matches = np.array([value in matching for value in values])
                chosen &= matches if key == "where" else ~matches
        if not chosen.any():
            raise InputError("no image is left after data.where and data.exclude; loosen them.")
        return replace(self.take(chosen), notices=tuple(notices))

    def find_column(self, name: str, key: str) -> str:
        """The column that the sweep's `key` means by `name`, which may be the source's own name for it."""
        aliases = [column for column, origin in self.origins.items() if column_name(origin.alias) == column_name(name)]
        for spelling in (name, column_name(name), *aliases):
            if spelling in self.table:
                return spelling
        options: Sequence[str] = [*self.label_columns, *(["subject"] if "subject" in self.table else [])]
        raise InputError(f"{key} names the column {name!r}, which {self.source} lacks; {suggest(name, options)}")
