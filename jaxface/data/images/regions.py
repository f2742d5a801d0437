"""Whether the boxes or eyes that a user gave fit their images.

A region is a row of four numbers in pixels: a box (x, y, width, height), or eyes (x, y, x, y).
"""

from typing import NamedTuple

import numpy as np

from jaxface.base.errors import InputError

_LEAST_SHARE_INSIDE = 0.5
_LEAST_EYE_DISTANCE = 2
# Fractions and percentages pass 1 and 100 a little where a face touches the image's edge.
_MOST_FRACTION = 1.5
_MOST_PERCENTAGE = 105
# Percentages read as pixels all lie in the top left 100×100 corner. So do true pixels in a small image, or by chance
# in a few rows, so the corner must be a small part of the image, and hold nearly all regions of several.
_MOST_SHARE_IN_CORNER = 1 / 3
_NEARLY_ALL = 0.9
_SEVERAL = 5


class _Measures(NamedTuple):
    """Facts about each region. `reach` is the furthest x or y that it touches."""

    reach: np.ndarray
    is_empty: np.ndarray
    is_outside: np.ndarray


class _Wording(NamedTuple):
    """How messages speak of one kind of region."""

    plural: str
    fields: str
    missing: str
    empty: str
    outside: str
    other_readings: str


_BOXES = _Wording(
    plural="boxes",
    fields="x, y, width, height",
    missing="its box lacks a coordinate",
    empty="its box {region} is empty",
    outside="its box {region} lies mostly outside its image of {size}",
    other_readings="They may be corners (x1, y1, x2, y2), or belong to images of another size",
)
_EYES = _Wording(
    plural="eyes",
    fields="x, y, x, y",
    missing="its eyes lack a coordinate",
    empty="its eyes {region} coincide",
    outside="its eyes {region} lie outside its image of {size}",
    other_readings="They may have x and y swapped, or belong to images of another size",
)


def find_unusable(crop: str, regions: np.ndarray, sizes: np.ndarray) -> dict[int, str]:
    """Why each region that cannot be cut fails, by its row.

    Args:
        crop: "box" or "eyes".
        regions: a region for each image.
        sizes: each image's (height, width).

    Raises:
        InputError: if the regions as a whole are in other units, or belong to other images.
    """
    is_given = np.isfinite(regions).all(axis=1)
    given_rows = np.flatnonzero(is_given)
    given = regions[is_given].astype(float)
    limits = sizes[is_given, ::-1]
    if crop == "eyes":
        wording = _EYES
        measures = _measure_eyes(given, limits)
    else:
        wording = _BOXES
        measures = _measure_boxes(given, limits)
    _check_units(given, limits, measures, wording)
    _check_most_fit(given, limits, measures, wording)

    reasons = dict.fromkeys(np.flatnonzero(~is_given).tolist(), wording.missing)
    for i in np.flatnonzero(measures.is_empty | measures.is_outside):
        reason = wording.empty if measures.is_empty[i] else wording.outside
        reasons[int(given_rows[i])] = reason.format(region=_numbers(given[i], wording), size=_size(limits[i]))
    return dict(sorted(reasons.items()))


def viewers_left_first(eyes: np.ndarray) -> np.ndarray:
    """Each pair of eyes in the order that they have, from left to right, once the face is upright.

    Some sets call an eye left from the viewer's side, and some from the person's. Most faces are upright, so the
    majority of rows shows which. If there is no majority, every face is taken to be turned by less than 90°.
    """
    first_to_second = eyes[:, 2] - eyes[:, 0]
    vote = np.sign(first_to_second).sum()
    swapped = eyes[:, [2, 3, 0, 1]]
    if vote > 0:
        return eyes
    if vote < 0:
        return swapped
    return np.where(first_to_second[:, None] < 0, swapped, eyes)


def _measure_boxes(boxes: np.ndarray, limits: np.ndarray) -> _Measures:
    """`limits` holds each image's (width, height)."""
    start = boxes[:, :2]
    size = boxes[:, 2:]
    end = start + size
    size_inside = (np.minimum(end, limits) - np.maximum(start, 0)).clip(min=0)
    is_empty = size.min(axis=1) < 1
    is_outside = size_inside.prod(axis=1) < _LEAST_SHARE_INSIDE * size.prod(axis=1)
    return _Measures(end.max(axis=1), is_empty, is_outside & ~is_empty)


def _measure_eyes(eyes: np.ndarray, limits: np.ndarray) -> _Measures:
    """`limits` holds each image's (width, height)."""
    is_empty = np.linalg.norm(eyes[:, 2:] - eyes[:, :2], axis=1) < _LEAST_EYE_DISTANCE
    # Whole numbers are the centres of pixels, so the image's edges lie at halves.
    from_corner = eyes + 0.5
    is_outside = ((from_corner < 0) | (from_corner > np.tile(limits, 2))).any(axis=1)
    return _Measures(eyes.max(axis=1), is_empty, is_outside & ~is_empty)


def _check_units(regions: np.ndarray, limits: np.ndarray, measures: _Measures, wording: _Wording) -> None:
    """Refuse fractions and percentages of the image."""
    # Rows of zeros or of -1 stand for a face that was not found, and say nothing about units.
    is_stated = (regions > 0).any(axis=1)
    stated = is_stated.sum()
    like_fraction = is_stated & (measures.reach <= _MOST_FRACTION)
    corner_share = (np.minimum(limits, 100) / limits).prod(axis=1)
    like_percentage = is_stated & (measures.reach <= _MOST_PERCENTAGE) & (corner_share <= _MOST_SHARE_IN_CORNER)

    if like_fraction.sum() > stated / 2:
        example = like_fraction.argmax()
        cause = "fractions of the image"
        divisor = ""
    elif stated >= _SEVERAL and like_percentage.sum() >= _NEARLY_ALL * stated:
        example = like_percentage.argmax()
        cause = "percentages of the image, since as pixels they lie in its top left 100×100 corner"
        divisor = ", and divide by 100"
    else:
        return
    raise InputError(
        f"the {wording.plural} look like {cause}: one is {_numbers(regions[example], wording)} in an image of "
        f"{_size(limits[example])}. Give them in pixels: multiply horizontal values by the image's width "
        f"and vertical ones by its height{divisor}."
    )


def _check_most_fit(regions: np.ndarray, limits: np.ndarray, measures: _Measures, wording: _Wording) -> None:
    """Refuse a set whose regions mostly miss their images. Skipping those would keep crops that are wrong too."""
    outside = measures.is_outside.sum()
    measured = (~measures.is_empty).sum()
    if outside <= measured / 2:
        return
    example = measures.is_outside.argmax()
    fault = wording.outside.format(region=_numbers(regions[example], wording), size=_size(limits[example]))
    raise InputError(
        f"the {wording.plural} do not fit {outside:,} of {measured:,} images; in the first, {fault}. "
        f"{wording.other_readings}. Give {wording.fields} in pixels of the upright images as they are stored."
    )


def _numbers(region: np.ndarray, wording: _Wording) -> str:
    values = ", ".join(f"{value:g}" for value in region)
    return f"({wording.fields}) = ({values})"


def _size(limit: np.ndarray) -> str:
    width, height = limit
    return f"width {width} and height {height}"
