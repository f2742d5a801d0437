"""LBP histograms of the windows that AdaBoost picks, with one booster for each class against the rest."""

import itertools
from dataclasses import dataclass
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8
from pydantic import Field

from jaxface.data import limits
from jaxface.devices import map_rows
from jaxface.errors import InputError
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import Side, Whole
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.transforms.descriptors import lbp, require_size

WindowSide = Annotated[Whole, Field(ge=3, le=180)]
# Images and windows handled at a time. Images lie along the last axis, where the processor's vectors do.
_IMAGES, _WINDOWS = 64, 16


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
    padded = np.resize(windows, (-(-len(windows) // _WINDOWS), _WINDOWS, 4))
    sums = np.stack([_window_sums(codes[member], padded) for member in members], axis=2)
    rest = sums.sum(axis=2, keepdims=True) - sums
    inside, outside = (np.float32(s / np.maximum(s.sum(axis=3, keepdims=True), 1)) for s in (sums, rest))
    chunks = np.resize(codes, (-(-len(codes) // _IMAGES), _IMAGES, *codes.shape[1:]))
    votes = map_rows(_votes, (), chunks, padded, inside, outside, chunk=1)
    votes = votes.transpose(3, 1, 2, 0, 4).reshape(len(members), padded[..., 0].size, -1)
    return votes[:, : len(windows), : len(codes)]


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


def _corners(integral: np.ndarray | Array, windows: np.ndarray | Array) -> Array:
    top, left, bottom, right = (windows[..., i] for i in range(4))
    return integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]


def _window_sums(codes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Each window's counts summed over images, from one integral histogram of them all."""
    _, height, width = codes.shape
    slots = codes + np.arange(height * width).reshape(height, width) * (lbp.BINS + 1)
    counts = np.bincount(slots.ravel(), minlength=height * width * (lbp.BINS + 1)).reshape(height, width, -1)
    return np.asarray(_corners(np.pad(counts[..., : lbp.BINS], ((1, 0), (1, 0), (0, 0))).cumsum(0).cumsum(1), windows))


def _votes(
    codes: UInt8[Array, "image height width"],
    windows: Int[Array, "group window 4"],
    inside: Float[Array, "group window class bin"],
    outside: Float[Array, "group window class bin"],
) -> Bool[Array, "group window class image"]:
    def add_row(above: Array, row: Array) -> tuple[Array, Array]:
        hits = jnp.uint16(row[:, None] == jnp.arange(lbp.BINS, dtype=jnp.uint8)[None, :, None])
        below = above + jax.lax.scan(lambda left, hit: (left + hit,) * 2, jnp.zeros_like(hits[0]), hits)[1]
        return below, below

    # Sums may wrap around in 16 bits: a window's count is a difference of four of them, and it fits.
    rows = jnp.pad(codes.transpose(1, 2, 0), ((1, 0), (1, 0), (0, 0)), constant_values=lbp.BINS)
    integral = jax.lax.scan(add_row, jnp.zeros((rows.shape[1], lbp.BINS, len(codes)), jnp.uint16), rows)[1]

    def group_votes(group: tuple[Array, Array, Array]) -> Array:
        counts = jnp.float32(_corners(integral, group[0]))
        h = jax.lax.optimization_barrier(counts / counts.sum(axis=1, keepdims=True))[:, None]
        p, q = group[1][..., None], group[2][..., None]
        # All three sum to 1, so χ²(h, q) − χ²(h, p) is 4 times this sum, which has one division, not two.
        terms = (
            h[:, :, b] ** 2 * (p - q)[:, :, b] / ((h[:, :, b] + p[:, :, b]) * (h[:, :, b] + q[:, :, b]) + 1e-30)
            for b in range(lbp.BINS)
        )
        return sum(terms) > 0  # type: ignore[return-value]

    return jax.lax.map(group_votes, (windows, inside, outside))
