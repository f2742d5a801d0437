"""A set of faces: one table, and the way to its pixels."""

from collections import Counter
from collections.abc import Mapping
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
_NOT_NAMES = ("path", "split", *COORDINATES)
_CROP_COLUMNS = {"eyes": EYES, "box": BOX}


class Origin(NamedTuple):
    """Where a column came from, and what the user called it there."""

    place: str
    alias: str = ""


class _Match(NamedTuple):
    """`rows` masks the rows of `column` that hold one of some values. `absent` lists the values that no row holds."""

    column: str
    rows: np.ndarray
    absent: list[str]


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
        """Faces from a source's columns, with one spelling for each name. `rest` holds the other fields."""
        table = dict(columns)
        notices = list(rest.pop("notices", ()))
        for name, values in columns.items():
            if name not in _NOT_NAMES:
                table[name], merge_notices = merge_spellings(values, name)
                notices += merge_notices
        if "split" in table:
            table["split"] = read_roles(table["split"])
        # A file name that is not valid Unicode could be neither printed nor saved.
        table["path"] = [path.encode(errors="replace").decode() for path in table["path"]]
        return cls(pd.DataFrame(table), store, layout, notices=tuple(notices), **rest)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_images(self) -> bool:
        """Whether the rows are images, and not vectors of features."""
        return not isinstance(self.store, np.ndarray) or self.store.ndim > 2

    @property
    def label_columns(self) -> list[str]:
        """The columns that could be predicted."""
        return [name for name in self.table.columns if name not in NOT_LABELS]

    @property
    def main_label(self) -> str | None:
        """The column `label`, or else the first label column, if there is one."""
        if "label" in self.table:
            return "label"
        return next(iter(self.label_columns), None)

    def origin(self, column: str) -> Origin:
        """Where a column came from, for messages."""
        return self.origins.get(column, Origin("the table of faces"))

    def column(self, name: str) -> list[str]:
        """One column of the table, as text.

        Args:
            name: of the column.

        Returns:
            A string for each image, which is blank where the value is missing.

        Example:
            >>> sorted(set(faces.column("pose")))
            ['left', 'right', 'straight', 'up']
        """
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
        view = make_view(**checked_arguments("image", make_view, keys))
        return self.see(view).pixels

    def reader(self, depth: int | None = None) -> pixels.Reader:
        """A reader of the images as they are now. `depth` is the number of bits that 16-bit files use, if known."""
        self._check_rows_in_step()
        return pixels.Reader(self.store, self.column("path"), depth)

    def _check_rows_in_step(self) -> None:
        if not self.table.index.equals(pd.RangeIndex(len(self.store))):
            raise InputError("rows of faces.table were moved or removed in place; use faces.take(rows).")

    def see(self, view: View, label: str | None = None, reader: pixels.Reader | None = None) -> pixels.Seen:
        """The pixels for a view. Too many undetected faces are an error, counted by `label`."""
        reader = reader or self.reader()
        return reader.see(view, self.regions(view), lambda missed: self.describe_misses(missed, label))

    def regions(self, view: View) -> np.ndarray | None:
        """Each image's box or eyes, if the view crops by them. Unknown coordinates are NaN.

        If no eyes are given at all, this is None, and the detector finds them.
        """
        columns = _CROP_COLUMNS.get(view.crop)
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
        """A sentence that counts, by class, the rows of the mask `missed`, in which no face was found."""
        text = f"no face was found in {missed.sum():,} of {len(self):,} images"
        label = label or self.main_label
        if label:
            classes = self.column(label)
            totals = Counter(classes)
            misses = Counter(np.array(classes)[missed].tolist())
            by_class = [f"{name}: {misses[name]} of {totals[name]}" for name in sorted(totals)]
            text += f" ({some(by_class, 12)})"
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
        self._check_rows_in_step()
        positions = np.arange(len(self))[np.asarray(rows)]
        store: pixels.Store
        if isinstance(self.store, np.ndarray):
            store = self.store[positions]
        else:
            store = [self.store[position] for position in positions.tolist()]
        return replace(self, table=self.table.take(positions).reset_index(drop=True), store=store)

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
        for name, wanted in keep.items():
            match = self._match(name, wanted, "data.where")
            if match.absent:
                value = match.absent[0]
                advice = suggest(value, in_order(self.column(match.column)))
                raise InputError(f"data.where names {name} = {brief(value)}, which no image has; {advice}")
            chosen &= match.rows
        for name, unwanted in (drop or {}).items():
            match = self._match(name, unwanted, "data.exclude")
            notices += [f"data.exclude names {name} = {brief(value)}, which no image has." for value in match.absent]
            chosen &= ~match.rows
        if not chosen.any():
            raise InputError("no image is left after data.where and data.exclude; loosen them.")
        return replace(self.take(chosen), notices=tuple(notices))

    def _match(self, name: str, wanted: Any, key: str) -> _Match:
        """Look in a column for a value or a list of values, however they are spelt. Errors blame `key`."""
        column = self.find_column(name, key)
        is_person = column == "subject"
        cells = self.column(column)
        if not isinstance(wanted, list | tuple):
            wanted = [wanted]
        wanted_keys = [spelling_key(str(value), is_person) for value in wanted]
        cell_keys = {cell: spelling_key(cell, is_person) for cell in set(cells)}

        present = set(cell_keys.values())
        absent = [str(value) for value, spelling in zip(wanted, wanted_keys, strict=True) if spelling not in present]
        found = present.intersection(wanted_keys)
        return _Match(column, np.array([cell_keys[cell] in found for cell in cells], bool), absent)

    def find_column(self, name: str, key: str) -> str:
        """The column that the sweep's `key` means by `name`, which may be the source's own name for it."""
        aliases = [column for column, origin in self.origins.items() if column_name(origin.alias) == column_name(name)]
        for spelling in (name, column_name(name), *aliases):
            if spelling in self.table:
                return spelling
        options = self.label_columns
        if "subject" in self.table:
            options.append("subject")
        raise InputError(f"{key} names the column {name!r}, which {self.source} lacks; {suggest(name, options)}")
