"""Results → the files of a report."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from jaxface.base.errors import InputError, some
from jaxface.base.terminal import say
from jaxface.report import contents, latex, painters, text
from jaxface.report.document import Document, render
from jaxface.results import tables
from jaxface.results.folder import Folder, check_claimable, claim
from jaxface.results.io import FILE, checked, is_whole, open_results

# Each file's name within the folder, and its content.
Files = Iterator[tuple[str, bytes]]


def write_report(results: xr.Dataset, out: str | os.PathLike[str]) -> Path:
    """Write `results.nc`, the CSV files, figures, LaTeX tables and pages into a folder.

    Args:
        results: from `run` or `open_results`, or a selection that keeps every axis, such as `.sel(seed=[0])`.
        out: the folder. It may be new, empty, or one that jaxface wrote before.

    Returns:
        The path of `report.html`.

    Example:
        >>> page = jaxface.write_report(results.sel(setting=[4]), "pca-report")
        >>> page.name, (page.parent / "headline.csv").exists()
        ('report.html', True)
    """
    results = _with_runs(checked(results))
    with claim(Path(out)) as folder:
        write_into(folder, results, page=True)
    return Path(out, "report.html")


def write_into(folder: Folder, results: xr.Dataset, page: bool) -> None:
    """Write `results.nc`, the CSV files and, if `page`, the pages with their figures and tables."""
    pictures = painters.draw(results) if page else None
    folder.save(results)
    for name, content in _report_files(results, pictures):
        folder.write(name, content)


def rebuild(source: Path, out: Path) -> xr.Dataset:
    """Write the report of stored results again, beside them or into another folder."""
    results = _with_runs(open_results(source))
    stored = source / FILE if source.is_dir() else source
    in_place = (out / FILE).exists() and (out / FILE).samefile(stored)
    if not in_place:
        check_claimable(out)
    report = dict(_report_files(results, painters.draw(results)))
    with claim(out, report if in_place else None) as folder:
        if not in_place:
            folder.save(results)
        for name, content in report.items():
            folder.write(name, content)
        folder.remove_stale()
    return results


def _with_runs(results: xr.Dataset) -> xr.Dataset:
    """A setting with no randomness has only the first seed, so a selection of other seeds leaves it out."""
    if not is_whole(results):
        raise InputError("a report needs every variable and axis; select with a list, as in .sel(fold=[0]).")
    has_runs = (results["status"].values != "").any(axis=(1, 2))
    if has_runs.all():
        return results
    if not has_runs.any():
        raise InputError("this selection holds no run. A setting with no randomness has only the sweep's first seed.")
    say(f"Setting {some(results['setting'].values[~has_runs])} has no run with these seeds, and is left out.")
    return results.isel(setting=has_runs)


def _report_files(results: xr.Dataset, pictures: contents.Pictures | None) -> Files:
    frames = {name: table(results) for name, table in tables.files(results).items()}
    yield from csv_files(frames)
    if pictures is not None:
        yield from document_files(contents.of_run(results, frames, pictures))


def csv_files(frames: Mapping[str, pd.DataFrame]) -> Files:
    for name, frame in frames.items():
        yield f"{name}.csv", to_csv(frame)


def to_csv(frame: pd.DataFrame) -> bytes:
    escaped = {}
    for column, cells in frame.select_dtypes(exclude=["number", "bool"]).items():
        if replacements := _formulas_as_text(cells):
            escaped[str(column)] = cells.replace(replacements)
    safe = frame.assign(**escaped)
    content = safe.to_csv(index=False, header=[text.spreadsheet(name) for name in frame], lineterminator="\n")
    # Without a byte-order mark, Excel takes a file with accents for another encoding.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def _formulas_as_text(cells: pd.Series) -> dict:
    """A replacement for each cell that a spreadsheet would run."""
    replacements = {}
    for cell in cells.unique():
        safe = text.spreadsheet(cell)
        if safe is not cell:
            replacements[cell] = safe
    return replacements


def document_files(document: Document) -> Files:
    for section in document.sections:
        if section.latex:
            yield f"tables/{section.latex}.tex", "\n".join(map(latex.paragraph, section.paragraphs)).encode()
        for table in section.tables:
            yield f"tables/{table.name}.tex", latex.to_latex(table).encode()
        for picture in section.pictures:
            yield f"figures/{picture.name}.png", picture.png
            yield f"figures/{picture.name}.pdf", picture.pdf
    yield "report.md", render(document, "page.md").encode()
    yield "report.html", render(document, "page.html").encode()
