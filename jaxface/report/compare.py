"""One report on several separate runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from jaxface.errors import InputError
from jaxface.report import display, prose
from jaxface.report.document import Document, Section
from jaxface.report.figures import accuracy, style
from jaxface.report.write import comparison_section, csv_files, document_files
from jaxface.results import tables
from jaxface.results.answers import answers, classifies
from jaxface.results.comparisons import compare
from jaxface.results.folder import claim
from jaxface.results.io import FILE, open_results


def write_comparison(paths: Sequence[Path], out: Path) -> Document:
    """Set the runs' headlines side by side, and test them in pairs if they share their data and splits."""
    names = [path.resolve().name for path in paths]
    names = names if len(set(names)) == len(names) else [f"{i + 1}. {name}" for i, name in enumerate(names)]
    runs = {name: open_results(path) for name, path in zip(names, paths, strict=True)}
    for name in (name for name, results in runs.items() if not classifies(results)):
        raise InputError(f"{name} has no predictions, so it has no accuracy to compare.")
    if (out / FILE).exists():
        raise InputError(f"{out} holds a run of its own; give --out a new folder.")

    first, refusal = next(iter(runs.values())), _why_unpaired(runs)
    headline = pd.concat([_named(tables.headline(r), "variant", name) for name, r in runs.items()], ignore_index=True)
    frames = {"headline": headline, "baselines": tables.baselines(first)}
    caveat = " ".join(dict.fromkeys(filter(None, map(prose.caveat, runs.values()))))
    if refusal:
        frames["baselines"] = pd.concat([_named(tables.baselines(r), "baseline", name) for name, r in runs.items()])
        tests = Section("Is A better than B?", [refusal])
    else:
        pooled = [a._replace(variant=f"{name}: {a.variant}") for name, r in runs.items() for a in answers(r)]
        frames["comparisons"] = compare(first, pooled)
        tests = comparison_section(frames["comparisons"], caveat)

    with style.applied():
        figure, (ax,) = style.panels(1, height=accuracy.headline_height(headline))
        accuracy.draw_headline(headline, frames["baselines"][: 0 if refusal else None], ax)
        picture = style.finish(figure, "headline", "Each variant's accuracy with its 95% interval.", caveat)
    sections = [
        Section("Answer", tables=[display.headline(headline, frames["baselines"], caveat)], pictures=[picture]),
        tests,
        Section("Notes", items=[f"{name}: {note}" for name, results in runs.items() for note in prose.notes(results)]),
        Section("Methods", [f"{name}: {prose.methods(results)}" for name, results in runs.items()]),
    ]
    lead = refusal or "These runs share their data and splits, so their variants are compared fold by fold."
    document = Document(" against ".join(runs), f"{lead} {caveat}".strip(), sections)
    with claim(out) as folder:
        for name, content in (*csv_files(frames), *document_files(document)):
            folder.write(name, content)
        folder.remove_stale()
    return document


def _named(table: pd.DataFrame, column: str, run: str) -> pd.DataFrame:
    return table.assign(**{column: f"{run}: " + table[column]})


def _why_unpaired(runs: dict[str, xr.Dataset]) -> str:
    (first, ours), *others = runs.items()
    for attribute, what in (("data_fingerprint", "data"), ("split_fingerprint", "splits")):
        for name in (name for name, theirs in others if theirs.attrs[attribute] != ours.attrs[attribute]):
            return f"Paired tests are refused: the {what} of {first} and {name} differ."
    return ""
