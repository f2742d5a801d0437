"""Users' text stays text: an escape for each format, and the way numbers are printed."""

import math
import re

from jaxface.base.terminal import one_line
from jaxface.interfaces.metrics import METRICS, Metric

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': r"\texttt{\char34}",
    "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "–": "--", "→": r"$\to$", "χ": r"$\chi$", "…": r"\dots{}",
    "“": "``", "”": "''",
}  # fmt: skip
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
MISSING = "–"
_LONGEST_LISTED_RUN = 5
_ROUNDING_NOISE = 1e-12
# Values in this range are printed whole, where three significant figures would need an exponent.
_LEAST_WHOLE = 1000
_MOST_WHOLE = 1e7
_ACRONYMS = ("mse", "mae", "rmse", "ccc", "auc", "f1")


class Number(str):
    """A cell's text, with the `value` that it rounds, so that a page can sort by that."""

    value: float

    def __new__(cls, text: str, value: float) -> "Number":
        cell = super().__new__(cls, text)
        cell.value = float(value)
        return cell


def number(value: float, form: str) -> str:
    return MISSING if math.isnan(value) else Number(format(value, form), value)


def runs_of(numbers: list[int]) -> str:
    """Such as "0 to 7, 9"."""
    runs: list[list[int]] = []
    for member in numbers:
        if runs and member == runs[-1][-1] + 1:
            runs[-1].append(member)
        else:
            runs.append([member])
    parts = []
    for run in runs:
        if len(run) > _LONGEST_LISTED_RUN:
            parts.append(f"{run[0]} to {run[-1]}")
        else:
            parts.extend(map(str, run))
    return ", ".join(parts)


def latex(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def label(text: object, most: int = 36) -> str:
    """Text for Matplotlib, which reads dollar signs as mathematics. Past `most` characters, it loses its middle."""
    line = one_line(text)
    if len(line) > most:
        half = most // 2
        line = f"{line[: half - 1]}…{line[-half:]}"
    return line.replace("$", r"\$")


def percent(value: float) -> str:
    return MISSING if math.isnan(value) else f"{100 * value:.1f}"


def mean_std(metric: str, mean: float, std: float) -> str:
    def rounded(value: float) -> str:
        if is_share(metric):
            return percent(value)
        return f"{value:.0f}" if _is_printed_whole(value) else f"{value:.3g}"

    if math.isnan(mean):
        return MISSING
    if math.isnan(std):
        return Number(rounded(mean), mean)
    spread = rounded(std) if abs(std) > _ROUNDING_NOISE else "0"
    return Number(f"{rounded(mean)} ± {spread}", mean)


def metric_name(metric: str) -> str:
    words = [word.upper() if word in _ACRONYMS else word for word in metric.split("_")]
    return " ".join(words) + (" %" if is_share(metric) else "")


def is_share(column: str) -> bool:
    """Whether a value of the results is printed in percent."""
    return column.endswith("accuracy") or (column in METRICS and METRICS[column].scale == "share")


def scale_of(metric: Metric) -> int:
    return 100 if metric.scale == "share" else 1


def unit(metric: Metric) -> str:
    return " %" if metric.scale == "share" else ""


def axis_title(metric: Metric) -> str:
    return metric.title + unit(metric)


def figure(metric: Metric, value: float) -> str:
    """A metric's value, without its unit."""
    if metric.scale == "share" or math.isnan(value):
        return percent(value)
    if abs(value) < _ROUNDING_NOISE:
        return "0"
    return f"{value:.0f}" if _is_printed_whole(value) else f"{value:#.3g}".removesuffix(".")


def interval(metric: Metric, low: float, high: float) -> str:
    if math.isnan(low):
        return MISSING
    joint = " to " if low < 0 else "–"  # a dash beside a minus sign is hard to read
    return f"{figure(metric, low)}{joint}{figure(metric, high)}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _is_printed_whole(value: float) -> bool:
    return _LEAST_WHOLE <= abs(value) < _MOST_WHOLE
