"""One report on several separate runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from jaxface.errors import InputError
from jaxface.report import display, prose
from jaxface.report.document import Document, Section
from jaxface.report.figures import scores, style
from jaxface.report.write import comparison_section, csv_files, document_files
from jaxface.results import tables
from jaxface.results.answers import answers
from jaxface.results.comparisons import compare
from jaxface.results.folder import claim
from jaxface.results.io import FILE, open_results
from jaxface.results.pairing import aligned
from jaxface.results.tested import is_unbalanced, known_metrics, metric_of, predicts


def write_comparison(paths: Sequence[Path], out: Path) -> Document:
    """Set the runs' headlines side by side, and test them in pairs if they share their data and splits."""
    names = [path.resolve().name for path in paths]
    names = names if len(set(names)) == len(names) else [f"{i + 1}. {name}" for i, name in enumerate(names)]
    runs = {name: open_results(path) for name, path in zip(names, paths, strict=True)}
    for name in (name for name, results in runs.items() if not predicts(results)):
        raise InputError(f"{name} has no predictions, so it has nothing to compare.")
    if (out / FILE).exists():
        raise InputError(f"{out} holds a run of its own; give --out a new folder.")

    first = next(iter(runs.values()))
    metric = metric_of(first)
    for name, results in runs.items():
        if metric not in known_metrics(results):
            raise InputError(f"{name} has no {metric.title}, the metric of the first run; run it with that metric.")
    runs = {name: results.assign_attrs(metric=metric.name) for name, results in runs.items()}
    paired, refusal = _paired(runs)
    headline = pd.concat([_named(tables.headline(r), "variant", name) for name, r in runs.items()], ignore_index=True)
    frames = {"headline": headline, "baselines": tables.baselines(first)}
    caveat = " ".join(dict.fromkeys(filter(None, map(prose.caveat, runs.values()))))
    if refusal:
        frames["baselines"] = pd.concat([_named(tables.baselines(r), "baseline", name) for name, r in runs.items()])
        tests = Section("Is A better than B?", [refusal])
    else:
        pooled = [a._replace(variant=f"{name}: {a.variant}") for name, r in paired.items() for a in answers(r)]
        frames["comparisons"] = compare(first, pooled)
        tests = comparison_section(frames["comparisons"], caveat)

    with style.applied():
        figure, (ax,) = style.panels(1, height=scores.headline_height(headline))
        scores.draw_headline(headline, frames["baselines"][: 0 if refusal else None], ax)
        picture = style.finish(figure, "headline", f"Each variant's {metric.title} with its 95% interval.", caveat)
    sections = [
        Section(
            "Answer",
            tables=[display.headline(headline, frames["baselines"], caveat, is_unbalanced(first))],
            pictures=[picture],
        ),
        tests,
        Section("Notes", items=[f"{name}: {note}" for name, results in runs.items() for note in prose.notes(results)]),
        Section("Methods", [f"{name}: {prose.methods(results)}" for name, results in runs.items()]),
    ]
    lead = refusal or "These runs tested the same images in the same folds, so their variants are compared in pairs."
    if not refusal and len({results.attrs["data_fingerprint"] for results in runs.values()}) > 1:
        lead += " They read different files, whose rows were matched by path or else by order, labels and people."
    document = Document(" against ".join(runs), f"{lead} {caveat}".strip(), sections)
    with claim(out) as folder:
        for name, content in (*csv_files(frames), *document_files(document)):
            folder.write(name, content)
        folder.remove_stale()
    return document


def _named(table: pd.DataFrame, column: str, run: str) -> pd.DataFrame:
    return table.assign(**{column: f"{run}: " + table[column]})


def _paired(runs: dict[str, xr.Dataset]) -> tuple[dict[str, xr.Dataset], str]:
    """The runs with their images in one order, or else the reason why they cannot be paired."""
    first = next(iter(runs))
    paired = {}
    for name, results in runs.items():
        try:
            paired[name] = aligned(runs[first], results)
        except InputError as what:
            return {}, f"Paired tests are refused: the {what} of {first} and {name} differ."
    return paired, ""
