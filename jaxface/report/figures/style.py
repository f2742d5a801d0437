"""One look for every figure: Okabe and Ito's colours, with markers and dashes so that none is needed."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jaxface.report.document import Picture
from jaxface.report.text import label

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
MARKERS = "os^Dv<>Ph"
GREY = "#666666"
# A figure's width, and the height that it gets besides its panels, in inches.
WIDTH = 6.4
MARGIN = 0.2
_DPI = 160
_DASHES = ("-", (0, (4, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (2, (2, 4)), (0, (8, 5)), (3, (1, 4)), (0, (3, 1, 1, 4)))
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_FEWEST_ORDERED = 5
# An axis is logarithmic if its largest value is more than so many times its smallest.
_LOG_RATIO = 20
_MOST_DECADES_SUBDIVIDED = 2.2
_MOST_CELLS_LABELLED = 13
# How much red, green and blue add to a colour's brightness.
_BRIGHTNESS = (0.3, 0.6, 0.1)
# Room for text, in characters.
_LONGEST_TICK = {"x": 22, "y": 48}
_CHARACTERS_PER_INCH = 13
_MOSAIC_WIDTH = 80
_LEGEND_WIDTH = 92
_LEGEND_HANDLE_WIDTH = 10
# Fonts for the scripts that DejaVu lacks.
_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")
_RC: Any = {
    "font.size": 9, "axes.titlesize": 9, "legend.fontsize": 8, "legend.frameon": False, "figure.dpi": _DPI,
    "axes.spines.top": False, "axes.spines.right": False, "lines.markersize": 4, "lines.linewidth": 1.4,
    "pdf.fonttype": 42, "text.usetex": False, "text.parse_math": True, "axes.formatter.useoffset": False,
}  # fmt: skip


class Captioned(NamedTuple):
    """A figure, its files' name and its caption."""

    figure: Figure
    name: str
    caption: str


@contextmanager
def applied() -> Iterator[None]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    with mpl.rc_context(_RC | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def line(index: int) -> dict[str, Any]:
    """Each line has dashes of its own and hollow markers, so that one which coincides with another hides none."""
    return dots(index) | {"linestyle": _DASHES[index % len(_DASHES)], "fillstyle": "none", "markersize": 5}


def dots(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], "linestyle": "none"}


def class_dots(names: np.ndarray, index: int) -> dict[str, Any]:
    """Classes that are numbers, such as angles, take their colours in order."""
    if len(names) < _FEWEST_ORDERED or not all(map(_NUMBER.fullmatch, names)):
        return dots(index)
    return dots(index) | {"color": mpl.colormaps["viridis"](index / (len(names) - 1))}


def axes(ax: Axes | None) -> Axes:
    """The `Axes` given, or pyplot's current one. Reports never import pyplot, which would pick a backend."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def panels(count: int, columns: int = 2, height: float = 2.6, width: float = WIDTH) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, each `height` inches high."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows + MARGIN), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def suits_log_scale(low: float, high: float) -> bool:
    return 0 < _LOG_RATIO * low < high < np.inf


def log_scale(ax: Axes, which: str, ticks: Sequence[float] | None = None) -> None:
    """With plain numbers, which read better than powers and need no typesetting."""
    set_scale = ax.set_xscale if which == "x" else ax.set_yscale
    set_scale("log")
    axis = _axis(ax, which)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter("{x:g}")
    if ticks:
        axis.set_major_locator(ticker.FixedLocator(ticks))
        return
    low, high = axis.get_view_interval()
    decades = np.log10(high / low) if low > 0 else 1
    multiples = (1, 2, 5) if decades < _MOST_DECADES_SUBDIVIDED else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=8))


def name_ticks(ax: Axes, which: str, names: Sequence[object] | np.ndarray, most: int = 30) -> None:
    """Label positions 0, 1, ... with names, leaving some out where they would overlap."""
    positions = range(0, len(names), math.ceil(len(names) / most))
    labels = [label(names[position], _LONGEST_TICK[which]) for position in positions]
    needed = len(labels) * (1 + max(map(len, labels)))
    room = _CHARACTERS_PER_INCH * ax.bbox.width / ax.figure.dpi
    slant: dict[str, Any] = {}
    if which == "x" and needed > room:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    _axis(ax, which).set_ticks(positions, labels, **slant)


def _axis(ax: Axes, which: str) -> Axis:
    return ax.xaxis if which == "x" else ax.yaxis


def cells(ax: Axes, values: np.ndarray, texts: np.ndarray, **options: Any) -> Any:
    """A heat map, with `texts` in its cells if they fit."""
    image = ax.imshow(values, **options)
    if max(values.shape) <= _MOST_CELLS_LABELLED:
        for (row, column), value in np.ndenumerate(values):
            is_dark = not np.isnan(value) and np.dot(image.to_rgba(value)[:3], _BRIGHTNESS) < 0.5
            colour = "white" if is_dark else "black"
            ax.text(column, row, texts[row, column], ha="center", va="center", size=8, color=colour, in_layout=False)
    ax.spines[:].set_visible(False)
    return image


def mosaic(
    ax: Axes, tiles: np.ndarray, columns: int, titles: Sequence[object] | np.ndarray = (), **options: Any
) -> Any:
    """Images side by side in one `Axes`, which is far quicker than one for each. RGB tiles are on 0..255."""
    count, height, width, *channels = tiles.shape
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    gap = max(1, width // 12)
    headroom = max(2, height // 4) if len(titles) else gap
    longest_title = 2 + _MOSAIC_WIDTH // columns
    sheet = np.full((rows * (height + headroom), columns * (width + gap) - gap, *channels), np.nan)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        top = row * (height + headroom) + headroom
        left = column * (width + gap)
        sheet[top : top + height, left : left + width] = tile
        if index < len(titles):
            centre = left + (width - 1) / 2
            ax.text(centre, top - 1, label(titles[index], longest_title), ha="center", va="bottom", size=8)
    ax.set_axis_off()
    if channels:
        on_white = np.nan_to_num(sheet / 255, nan=1).clip(0, 1)
        return ax.imshow(on_white, interpolation="nearest")
    return ax.imshow(sheet, cmap="gray", interpolation="nearest", **options)


def legend(figure: Figure, ax: Axes, title: str | None = None) -> None:
    """One legend above all the panels, from the lines of `ax` that have a `gid`."""
    handles = [artist for artist in (*ax.lines, *ax.collections, *ax.patches) if artist.get_gid()]
    if not handles:
        return
    names = [str(handle.get_gid()) for handle in handles]
    entry_width = _LEGEND_HANDLE_WIDTH + max(map(len, names))
    columns = max(1, min(len(names), _LEGEND_WIDTH // entry_width))
    if title:
        title = label(title)
    figure.legend(
        handles, names, loc="outside upper center", ncols=columns, title=title, title_fontsize=8, handlelength=3
    )


def named(name: object) -> dict[str, Any]:
    """Keywords for a line in the legend. Matplotlib would hide a `label` that starts with an underscore."""
    return {"label": label(name), "gid": label(name)}


def finish(figure: Figure, name: str, caption: str, caveat: str) -> Picture:
    """Lay the figure out once, and save it as PNG and PDF."""
    if caveat:
        figure.supxlabel(caveat, size=7, color="#555555")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    png = io.BytesIO()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    pixels.save(png, "PNG", compress_level=3, dpi=(_DPI, _DPI))

    figure.set_layout_engine(None)
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, f"{caption} {caveat}".strip(), png.getvalue(), pdf.getvalue())
