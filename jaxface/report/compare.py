"""One report on several separate runs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.base.errors import InputError, some
from jaxface.report import contents, display, methods, prose
from jaxface.report.document import Document, Picture, Section, Table
from jaxface.report.figures import scores, style
from jaxface.report.text import MISSING
from jaxface.report.write import csv_files, document_files
from jaxface.results import leaders, tables
from jaxface.results.answers import answers, variants
from jaxface.results.comparisons import compare
from jaxface.results.folder import claim
from jaxface.results.io import FILE, open_results
from jaxface.results.pairing import aligned
from jaxface.results.tested import is_unbalanced, known_metrics, metric_of, predicts

Runs = dict[str, xr.Dataset]
# For each key that is not the same in all runs, its value in each.
Differences = dict[str, dict[str, str]]
_KEYS_IN_A_NAME = 2


def write_comparison(paths: Sequence[Path], out: Path) -> Document:
    """Rank the runs' variants together, and test them in pairs if they share their data and splits."""
    runs = _open_runs(paths)
    if (out / FILE).exists():
        raise InputError(f"{out} holds a run of its own; give --out a new folder.")
    first = next(iter(runs.values()))
    differences = _differences(runs)
    names = {run: _variant_names(run, results, differences) for run, results in runs.items()}
    caveat = " ".join(dict.fromkeys(filter(None, map(prose.caveat, runs.values()))))

    headlines = [tables.headline(results).assign(variant=list(names[run].values())) for run, results in runs.items()]
    frames = {"headline": pd.concat(headlines, ignore_index=True), "baselines": tables.baselines(first)}
    paired, refusal = _paired(runs)
    if refusal:
        frames["baselines"] = pd.concat([_baselines_of(run, results) for run, results in runs.items()])
    else:
        pooled = []
        for run, results in paired.items():
            pooled += [answer._replace(variant=names[run][answer.variant]) for answer in answers(results)]
        frames["comparisons"] = compare(first, pooled)
    ranked = leaders.rank(frames["headline"], frames.get("comparisons"))

    headline = display.headline(ranked, frames["baselines"], caveat, is_unbalanced(first))
    picture = _picture(ranked, frames["baselines"][:0] if refusal else frames["baselines"], caveat)
    sections = [Section("Answer", tables=[headline], pictures=[picture])]
    if not refusal:
        sections.append(contents.comparisons(first, frames["comparisons"], ranked, caveat))
    if differences:
        frames["differences"] = pd.DataFrame.from_dict(differences, orient="index").reset_index(
            names="key that differs"
        )
        columns = {str(name): cells.tolist() for name, cells in frames["differences"].items()}
        table = Table("differences", f"What differs between the runs. {caveat}".strip(), columns, "differences.csv")
        sections.append(Section("What differs", tables=[table]))
    sections.append(Section("Notes", items=_notes(runs)))
    sections.append(Section("Methods", [f"{run}: {methods.paragraph(results)}" for run, results in runs.items()]))

    lead = [*_result(ranked, frames.get("comparisons")), refusal or _test(runs)]
    if differences:
        lead.append(f"The runs differ in {some(differences, 6)}.")
    document = Document(" against ".join(runs), " ".join([*lead, caveat]).strip(), sections)
    with claim(out) as folder:
        for name, content in (*csv_files(frames), *document_files(document)):
            folder.write(name, content)
        folder.remove_stale()
    return document


def _open_runs(paths: Sequence[Path]) -> Runs:
    """By their folders' names, and all with the first one's metric."""
    names = [path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{number + 1}. {name}" for number, name in enumerate(names)]
    runs = {name: open_results(path) for name, path in zip(names, paths, strict=True)}
    metric = metric_of(runs[names[0]])
    for name, results in runs.items():
        if not predicts(results):
            raise InputError(f"{name} has no predictions, so it has nothing to compare.")
        if metric not in known_metrics(results):
            raise InputError(f"{name} has no {metric.title}, the metric of the first run; run it with that metric.")
    return {name: results.assign_attrs(metric=metric.name) for name, results in runs.items()}


def _differences(runs: Runs) -> Differences:
    """The kinds come first, since the other keys follow from them."""
    keys_of = {run: _keys(results) for run, results in runs.items()}
    every_key = dict.fromkeys(key for keys in keys_of.values() for key in keys)
    differences = {}
    for key in sorted(every_key, key=lambda key: not key.endswith(".kind")):
        values = {run: keys.get(key, MISSING) for run, keys in keys_of.items()}
        if len(set(values.values())) > 1:
            differences[key] = values
    return differences


def _keys(results: xr.Dataset) -> dict[str, str]:
    values = methods.values_of(results, np.arange(results.sizes["setting"]), in_full=True)
    keys = {key: some(own, 4, " or ") for key, own in values.items()}
    keys["data"] = results.attrs["data_title"]
    for table, attribute in (("data", "data"), ("split", "split_spec")):
        for name, value in json.loads(results.attrs.get(attribute, "{}")).items():
            if name not in ("source", "root", "label"):
                keys[f"{table}.{name}"] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return keys | {"data.label": results.attrs["label"], "seeds": str(results.sizes["seed"])}


def _variant_names(run: str, results: xr.Dataset, differences: Differences) -> dict[str, str]:
    """Such as "hog (features.kind = hog)", and the variant's own name too if the run has several."""
    in_all_runs = [key for key, values in differences.items() if MISSING not in values.values()]
    keys = [key for key in in_all_runs or differences if differences[key][run] != MISSING]
    own = list(variants(results))
    if len(own) > 1:
        return {variant: f"{run}: {variant}" for variant in own}
    kinds = [key for key in keys if key.endswith(".kind")]
    told = ", ".join(f"{key} = {differences[key][run]}" for key in (kinds or keys)[:_KEYS_IN_A_NAME])
    return {own[0]: f"{run} ({told})" if told else run}


def _baselines_of(run: str, results: xr.Dataset) -> pd.DataFrame:
    table = tables.baselines(results)
    return table.assign(baseline=f"{run}: " + table["baseline"])


def _paired(runs: Runs) -> tuple[Runs, str]:
    """The runs with their images in one order, or else the reason why they cannot be paired."""
    first = next(iter(runs))
    paired = {}
    for name, results in runs.items():
        try:
            paired[name] = aligned(runs[first], results)
        except InputError as what:
            return {}, f"Paired tests are refused: the {what} of {first} and {name} differ."
    return paired, ""


def _result(ranked: pd.DataFrame, comparisons: pd.DataFrame | None) -> list[str]:
    if np.isnan(ranked["value"][0]):
        return ["No run has a headline, since none chose its setting apart from the test set."]
    sentences = [f"“{ranked['variant'][0]}” comes first: it {prose.score(ranked.iloc[0])}."]
    if comparisons is None or comparisons.empty:
        return sentences
    if len(comparisons) == 1:
        return [*sentences, comparisons["verdict"][0]]
    return [*sentences, *prose.rivals(ranked)]


def _test(runs: Runs) -> str:
    test = methods.paired_test(next(iter(runs.values())))
    sentence = f"The runs tested the same images in the same folds, so they are compared by {test}."
    if len({results.attrs["data_fingerprint"] for results in runs.values()}) > 1:
        sentence += " They read different files, whose rows were matched by path or else by order, labels and people."
    return sentence


def _notes(runs: Runs) -> list[str]:
    """A note that all runs have is given once."""
    whose: dict[str, list[str]] = {}
    for run, results in runs.items():
        for note in prose.notes(results):
            whose.setdefault(note, []).append(run)
    return [note if len(names) == len(runs) else f"{', '.join(names)}: {note}" for note, names in whose.items()]


def _picture(ranked: pd.DataFrame, baselines: pd.DataFrame, caveat: str) -> Picture:
    with style.applied():
        figure, (ax,) = style.panels(1, height=scores.headline_height(len(ranked)))
        style.legend(figure, scores.draw_headline(ranked, baselines, ax))
        caption = "Each variant's score with its 95% interval." + prose.only_leaders(scores.MOST_ROWS, len(ranked))
        return style.finish(figure, "headline", caption, caveat)
