"""A set of faces: one table, and the way to its pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxface.data import pixels
from jaxface.data.columns import BOX, EYES, NOT_LABELS, clean, column_name, merge_spellings, read_roles
from jaxface.errors import InputError, some, suggest
from jaxface.spec.schema import View
from jaxface.spec.settings import resolve_view


@dataclass(frozen=True, eq=False)
class Faces:
    """`table` has a row per image: `path`, `subject` where the people are known, and the label columns.

    Edit or add columns as you like, but choose rows with `take` or `where`, which keep the pixels in step.
    """

    table: pd.DataFrame = field(repr=False)
    store: pixels.Store = field(repr=False)
    layout: str
    source: str = ""
    notices: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # what `load` was given

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], store: pixels.Store, layout: str, **rest: Any) -> "Faces":
        """Tidy the names that a source gave."""
        table, notices = dict(columns), list(rest.pop("notices", ()))
        for name in [name for name in table if name not in ("path", "split", *EYES, *BOX)]:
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
        return not isinstance(self.store, np.ndarray) or self.store.ndim == 3

    @property
    def label_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in NOT_LABELS]

    @property
    def main_label(self) -> str | None:
        return "label" if "label" in self.table else next(iter(self.label_columns), None)

    def column(self, name: str) -> list[str]:
        return [str(value) for value in self.table[name].to_numpy(object, na_value="")]

    def images(
        self, height: int | None = None, width: int | None = None, crop: str = "none", margin: float = 0.0
    ) -> np.ndarray:
        """(image, height, width) grey levels on 0..255 as uint8, in table order; as stored with no size."""
        if not self.has_images:
            raise InputError(f"{self.source} holds features, not images.")
        return self.see(resolve_view(height, width, crop, margin)).pixels

    def reader(self) -> pixels.Reader:
        if not self.table.index.equals(pd.RangeIndex(len(self.store))):
            raise InputError("rows of faces.table were moved or removed in place; use faces.take(rows).")
        return pixels.Reader(self.store, self.column("path"))

    def see(self, view: View, label: str | None = None, reader: pixels.Reader | None = None) -> pixels.Seen:
        """The pixels for a view. Too many undetected faces are an error, counted by `label`."""
        given = {"eyes": EYES, "box": BOX}.get(view.crop)
        where = self._coordinates(view.crop, given) if given and self.has_images else None
        return (reader or self.reader()).see(view, where, lambda missed: self.describe_misses(missed, label))

    def describe_misses(self, missed: np.ndarray, label: str | None) -> str:
        text = f"no face was found in {missed.sum():,} of {len(self):,} images"
        if label := label or self.main_label:
            classes = self.column(label)
            misses = Counter(np.array(classes)[missed].tolist())
            text += f" ({some((f'{name}: {misses[name]} of {n}' for name, n in sorted(Counter(classes).items())), 12)})"
        return f"{text}: {some(self.table['path'][missed], 5)}."

    def take(self, rows: Any) -> "Faces":
        """The faces at some positions, or where a mask is true."""
        rows = np.arange(len(self.reader().store))[np.asarray(rows)]
        store = self.store[rows] if isinstance(self.store, np.ndarray) else [self.store[i] for i in rows.tolist()]
        return replace(self, table=self.table.take(rows).reset_index(drop=True), store=store)

    def where(self, keep: Mapping[str, Any], drop: Mapping[str, Any] | None = None) -> "Faces":
        """The rows whose columns hold one of the values in `keep` and none of those in `drop`."""
        if not keep and not drop:
            return self
        chosen, notices = np.ones(len(self), bool), list(self.notices)
        for key, tests in (("where", keep), ("exclude", drop or {})):
            for name, wanted in tests.items():
                values = self.column(self.find_column(name, f"data.{key}"))
                present = {value.casefold(): value for value in sorted(set(values))}
                wanted = [clean(str(v)).casefold() for v in (wanted if isinstance(wanted, list | tuple) else [wanted])]
                for value in (value for value in wanted if value not in present):
                    fault = f"data.{key} names {name} = {value!r}, which no image has"
                    if key == "where":
                        raise InputError(f"{fault}; {suggest(value, present.values())}")
                    notices.append(f"{fault}.")
                matching = {present.get(value) for value in wanted}
                chosen &= np.array([value in matching for value in values]) == (key == "where")
        if not chosen.any():
            raise InputError("no image is left after data.where and data.exclude; loosen them.")
        return replace(self.take(chosen), notices=tuple(notices))

    def find_column(self, name: str, key: str) -> str:
        for spelling in (name, column_name(name)):
            if spelling in self.table:
                return spelling
        options: Sequence[str] = [*self.label_columns, *(["subject"] if "subject" in self.table else [])]
        raise InputError(f"{key} names the column {name!r}, which {self.source} lacks; {suggest(name, options)}")

    def _coordinates(self, crop: str, columns: Sequence[str]) -> np.ndarray:
        if not set(columns) <= set(self.table):
            raise InputError(
                f"image.crop = {crop!r} needs the columns {some(columns)} from a manifest"
                f"{' or CK+ landmarks' if crop == 'eyes' else ''}; without them, use image.crop = 'face'."
            )
        values = np.ascontiguousarray(self.table[list(columns)].to_numpy(float))
        if (blank := np.isnan(values).any(axis=1)).any():
            raise InputError(
                f"image.crop = {crop!r}, but there are no coordinates for {some(self.table['path'][blank])}."
            )
        return values
