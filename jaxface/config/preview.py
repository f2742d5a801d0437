"""As much of a sweep as `jaxface inspect` shows. It runs none of the user's code, and imports no JAX."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxface.base.errors import InputError, suggest
from jaxface.config import axes
from jaxface.config.files import SweepLike, naming_the_file, read_draft
from jaxface.config.grid import check_table, nest
from jaxface.config.images import IMAGE_KEYS, resolve_image
from jaxface.data.options import Data, View, read_split


class Preview(NamedTuple):
    """A sweep's data, and how its first setting sees an image."""

    data: Data
    view: View
    lighting: str


def read_preview(sweep: SweepLike, overrides: Mapping[str, Any] | None = None) -> Preview:
    draft = read_draft(sweep, overrides)
    with naming_the_file(sweep):
        for key in draft.keys:
            check_table(key)
        tables = nest(draft.keys)
        image = tables.get("image", {})
        if draft.variants:
            image |= nest(draft.variants[0]).get("image", {})
        for name in image:
            if name not in IMAGE_KEYS:
                raise InputError(f"unknown key image.{name}; {suggest(name, IMAGE_KEYS)}")

        split = read_split(tables.get("split", {}))
        dotted = {f"image.{name}": value for name, value in image.items()}
        first = next(axes.points(axes.make_axes(dotted, together=[], samples=1, seed=split.seed)))
        keys = resolve_image(nest(first).get("image", {}))
        lighting = keys.pop("lighting")
        return Preview(Data.checked(tables.get("data", {})), View(**keys), lighting)
