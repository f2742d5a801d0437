"""LBP histograms of the windows that AdaBoost picks, with one booster for each class against the rest."""

import functools
import itertools
from dataclasses import dataclass
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt16
from pydantic import Field

from jaxface.base.errors import InputError
from jaxface.compute.devices import map_rows
from jaxface.data.storage import limits
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import Side, Whole
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.transforms.descriptors import lbp, require_size

WindowSide = Annotated[Whole, Field(ge=3, le=180)]
# Images handled at a time. They lie along the last axis, where the processor's vectors do.
_IMAGES = 64


def bins(image: Array) -> UInt8[Array, "height width"]:
    """Each pixel's bin. The border has none, and gets a number that no histogram counts."""
    require_size("boosted-lbp", image.shape, 2 * lbp.RADIUS + 1, 2 * lbp.RADIUS + 1)
    return jnp.pad(lbp.codes(image), lbp.RADIUS, constant_values=lbp.BINS)


@dataclass(frozen=True)
class BoostedWindows(Transform):
    """From each pixel's bin to the histograms of the chosen windows.

    Its state `windows` is (pick, 5): each pick's corners and the class whose booster made it, in the order picked.
    """

    window_min: WindowSide = 10
    window_height: WindowSide = 20
    window_width: WindowSide = 25
    window_step: Side = 5
    stride: Side = 4
    rounds: Side = 15
    saved: ClassVar[tuple[str, ...]] = ("windows",)

    def fit(self, train: Examples) -> State:
        windows = self.candidates(train.x.shape[1:])
        classes = np.unique(train.y)
        limits.check_held(len(windows) * len(train.x) * (len(classes) + 4), "boosting", "raise features.stride")
        members = train.y == classes[:, None]
        picks = []
        for label, votes, member in zip(classes, vote(train.x, members, windows), members, strict=True):
            picks += [(*windows[window], label) for window in boost(votes, member, self.rounds)]
        return {"windows": np.array(picks, np.int32)}

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        return extract(x, state["windows"])

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        """A typical number of histograms, since the real one depends on what is picked."""
        if self.window_min > min(self.window_height, self.window_width):
            raise InputError(
                f"features.window_min = {self.window_min} is more than window_height or window_width; lower it."
            )
        require_size("boosted-lbp", shape, self.window_min, self.window_min)
        return (min(4 * self.rounds, len(self.candidates(shape))) * lbp.BINS,)

    def candidates(self, shape: Shape) -> np.ndarray:
        """(window, 4): the top, left, bottom and right of every shifted and scaled window."""
        heights = range(self.window_min, self.window_height + 1, self.window_step)
        widths = range(self.window_min, self.window_width + 1, self.window_step)
        return np.array([
            (top, left, top + height, left + width)
            for height, width in itertools.product(heights, widths)
            for top in range(0, shape[0] - height + 1, self.stride)
            for left in range(0, shape[1] - width + 1, self.stride)
        ], np.int32)  # fmt: skip


def extract(codes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The histogram of each distinct chosen window, divided by its count."""
    windows = np.unique(chosen[:, :4], axis=0)
    offsets = np.arange(len(codes))[:, None, None] * (lbp.BINS + 1)
    out = np.empty((len(codes), len(windows), lbp.BINS), np.float32)
    for i, (top, left, bottom, right) in enumerate(windows):
        counts = np.bincount(
            (codes[:, top:bottom, left:right] + offsets).ravel(), minlength=len(codes) * (lbp.BINS + 1)
        )
        out[:, i] = counts.reshape(len(codes), -1)[:, : lbp.BINS]
    return (out / out.sum(axis=2, keepdims=True)).reshape(len(codes), -1)


def vote(codes: np.ndarray, members: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(class, window, image): whether the histogram is nearer the class's mean than the others', under χ²."""
    # Each window is a span of columns within a band of rows, and all bands have the same spans.
    bands, band_of = np.unique(windows[:, [0, 2]], axis=0, return_inverse=True)
    widths, width_of = np.unique(windows[:, 3] - windows[:, 1], return_inverse=True)
    lefts = range(0, windows[:, 1].max() + 1, int(np.gcd.reduce(windows[:, 1])) or 1)
    spans = np.array([(left, left + width) for width in widths for left in lefts])
    span_of = width_of * len(lefts) + windows[:, 1] // lefts.step
    in_band = _is_within(bands, codes.shape[1])
    in_span = _is_within(spans, codes.shape[2])

    sums = np.stack([_window_sums(codes[member], in_band, in_span) for member in members], axis=2)
    inside = _as_shares(sums)
    outside = _as_shares(sums.sum(axis=2, keepdims=True) - sums)
    pixel_shares = 1 / np.maximum(in_band @ (codes[0] < lbp.BINS) @ in_span.T, 1)  # all images have the same border
    chunks = np.resize(codes, (-(-len(codes) // _IMAGES), _IMAGES, *codes.shape[1:]))
    tallest = int(np.diff(bands).max())
    votes = map_rows(
        _votes, (tallest, tuple(widths.tolist()), lefts), chunks, bands, pixel_shares, inside, outside, chunk=1
    )
    # A row of one chunk's votes moves as one value.
    rows = votes.view(f"V{_IMAGES}")[..., 0].transpose(3, 1, 2, 0)[:, band_of, span_of]
    return np.ascontiguousarray(rows).view(bool)[:, :, : len(codes)]


def boost(votes: np.ndarray, positive: np.ndarray, rounds: int) -> list[int]:
    """Discrete AdaBoost over a (window, image) table of votes, until the two sides' scores part."""
    wrong = np.float32(votes != positive)
    weights = np.where(positive, 0.5 / positive.sum(), 0.5 / max((~positive).sum(), 1))
    scores = np.zeros(len(positive))
    picks: list[int] = []
    for _ in range(rounds):
        best = int((wrong @ np.float32(weights)).argmin())
        error = np.clip(wrong[best] @ weights, 1e-10, 1 - 1e-10)
        if error >= 0.5 and picks:
            break
        picks.append(best)
        say = np.log((1 - error) / error) / 2
        scores += np.where(votes[best], say, -say)
        if scores[positive].min() > scores[~positive].max(initial=-np.inf):
            break
        weights *= np.exp(np.where(wrong[best], say, -say))
        weights /= weights.sum()
    return picks


def _is_within(ranges: Int[np.ndarray, "range 2"], size: int) -> Float[np.ndarray, "range position"]:
    positions = np.arange(size)
    return ((ranges[:, :1] <= positions) & (positions < ranges[:, 1:])).astype(np.float32)


def _as_shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def _window_sums(codes: np.ndarray, in_band: np.ndarray, in_span: np.ndarray) -> Float[np.ndarray, "band span bin"]:
    """Each window's counts, summed over the images."""
    _, height, width = codes.shape
    slots = np.arange(width) * (lbp.BINS + 1)
    counts = [np.bincount((codes[:, row] + slots).ravel(), minlength=width * (lbp.BINS + 1)) for row in range(height)]
    by_band = in_band @ np.array(counts, np.float32)
    return in_span @ by_band.reshape(len(in_band), width, -1)[..., : lbp.BINS]


def _span_sums(
    by_column: UInt8[Array, "column bin image"], widths: tuple[int, ...], lefts: range
) -> UInt16[Array, "span bin image"]:
    """The sums from each of `lefts` over each width in turn."""
    width = np.array(widths)[:, None, None, None]
    sums = jnp.zeros((len(widths), len(lefts), *by_column.shape[1:]), jnp.uint16)
    for first, end in itertools.pairwise((0, *widths)):
        columns = [jax.lax.slice_in_dim(by_column, i, i + lefts.stop, lefts.step) for i in range(first, end)]
        sums += jnp.where(width >= end, functools.reduce(jnp.add, map(jnp.uint16, columns))[None], 0)
    return sums.reshape(-1, *by_column.shape[1:])


def _votes(
    codes: UInt8[Array, "image height width"],
    bands: Int[Array, "band 2"],
    pixel_shares: Float[Array, "band span"],
    inside: Float[Array, "band span class bin"],
    outside: Float[Array, "band span class bin"],
    tallest: int,
    widths: tuple[int, ...],
    lefts: range,
) -> Bool[Array, "band span class image"]:
    """One band at a time, so that its histograms stay in cache."""
    padded = jnp.pad(codes.transpose(1, 2, 0), ((0, tallest), (0, widths[-1]), (0, 0)), constant_values=lbp.BINS)
    each_bin = jnp.arange(lbp.BINS, dtype=jnp.uint8)[None, :, None]

    def band_votes(band: tuple[Array, ...]) -> Array:
        (top, bottom), own_share, own_inside, own_outside = band
        rows = jax.lax.dynamic_slice_in_dim(padded, top, tallest)
        rows = jnp.where(jnp.arange(tallest)[:, None, None] < bottom - top, rows, lbp.BINS)
        by_column = functools.reduce(jnp.add, [jnp.uint8(row[:, None] == each_bin) for row in rows])
        counts = _span_sums(jax.lax.optimization_barrier(by_column), widths, lefts)
        h = jax.lax.optimization_barrier(jnp.float32(counts) * own_share[:, None, None])[:, None]
        p = own_inside[..., None]
        q = own_outside[..., None]
        # All three sum to 1, so χ²(h, q) − χ²(h, p) is 4 times this sum, which has one division, not two.
        terms = (
            h[:, :, b] ** 2 * (p - q)[:, :, b] / ((h[:, :, b] + p[:, :, b]) * (h[:, :, b] + q[:, :, b]) + 1e-30)
            for b in range(lbp.BINS)
        )
        return functools.reduce(jnp.add, terms) > 0

    return jax.lax.map(band_votes, (bands, pixel_shares, inside, outside))
