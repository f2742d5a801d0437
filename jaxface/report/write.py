"""Results → the files of a report."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from jaxface.report import display, prose, text
from jaxface.report.document import Document, Section, render, to_latex
from jaxface.results import tables
from jaxface.results.answers import answers, classifies
from jaxface.results.folder import Folder, claim
from jaxface.results.io import FILE, checked, open_results

Frames = dict[str, pd.DataFrame]
PAGE_ROWS, PAPER_ROWS, SENTENCES = 1000, 40, 10


def write_report(results: xr.Dataset, out: str | os.PathLike[str]) -> Path:
    """Write `results.nc`, the CSV files, figures, LaTeX tables and pages into a folder; return the page's path."""
    checked(results)
    with claim(Path(out)) as folder:
        folder.save(results)
        write_into(folder, results, page=True)
    return Path(out, "report.html")


def write_into(folder: Folder, results: xr.Dataset, page: bool) -> None:
    names = ("runs", "summary", *(tables.CLASSIFICATION if classifies(results) else ()))
    frames = {name: getattr(tables, name)(results) for name in names}
    write_frames(folder, frames)
    if page:
        write_document(folder, _document(results, frames))
        folder.write(
            "tables/summary.tex", to_latex(display.summary(results, frames["summary"], PAPER_ROWS, brief=True))
        )
        folder.write("tables/methods.tex", text.latex(prose.methods(results)) + "\n")


def rebuild(source: Path, out: Path) -> xr.Dataset:
    """Write the report of stored results again, beside them or into another folder."""
    results = open_results(source)
    in_place = (out / FILE).exists() and (out / FILE).samefile(source / FILE if source.is_dir() else source)
    with claim(out, adopt=in_place) as folder:
        if not in_place:
            folder.save(results)
        folder.clear()
        write_into(folder, results, page=True)
    return results


def write_frames(folder: Folder, frames: Mapping[str, pd.DataFrame]) -> None:
    for name, frame in frames.items():
        folder.write(f"{name}.csv", to_csv(frame))


def to_csv(frame: pd.DataFrame) -> bytes:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    formulas = {
        column: {cell: safe for cell in texts[column].unique() if (safe := text.spreadsheet(cell)) is not cell}
        for column in texts
    }
    safe = frame.assign(**{column: texts[column].replace(cells) for column, cells in formulas.items() if cells})
    content = safe.to_csv(index=False, header=[text.spreadsheet(name) for name in frame], lineterminator="\n")
    # Without a byte-order mark, Excel takes a file with accents for another encoding.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def write_document(folder: Folder, document: Document) -> None:
    for section in document.sections:
        for table in section.tables:
            folder.write(f"tables/{table.name}.tex", to_latex(table))
        for picture in section.pictures:
            folder.write(f"figures/{picture.name}.png", picture.png)
            folder.write(f"figures/{picture.name}.pdf", picture.pdf)
    folder.write("report.md", render(document, "page.md"))
    folder.write("report.html", render(document, "page.html"))


def comparison_section(frame: pd.DataFrame, caveat: str) -> Section:
    return Section(
        "Is A better than B?", items=frame["verdict"].tolist()[:SENTENCES], tables=display.comparisons(frame, caveat)
    )


def _document(results: xr.Dataset, frames: Frames) -> Document:
    from jaxface.report.figures.gallery import Gallery

    gallery, caveat = Gallery(results), prose.caveat(results)
    sections = []
    if classifies(results):
        answer = [
            display.headline(frames["headline"], frames["baselines"], caveat),
            *display.chosen(results, answers(results)),
        ]
        sections += [
            Section("Answer", tables=answer, pictures=gallery.answer()),
            comparison_section(frames["comparisons"], caveat),
        ]
    summary = display.summary(results, frames["summary"], PAGE_ROWS)
    sections += [
        Section("Notes", items=prose.notes(results)),
        Section("Settings", tables=[summary], pictures=gallery.settings()),
    ]
    if classifies(results):
        groups = display.by_group(results, frames["classes"], "classes", "Recall of each class.")
        groups += display.by_group(results, frames["people"], "people", "Accuracy for each person.")
        sections.append(Section("Classes and people", tables=groups, pictures=gallery.errors()))
    sections += [
        Section("Training", pictures=gallery.training()),
        Section("What was learnt", pictures=gallery.learnt()),
        Section("Methods", [prose.methods(results)]),
    ]
    return Document(
        results.attrs["title"], prose.lead(results, frames.get("headline"), frames.get("baselines")), sections
    )
