"""What a run's report says, section by section. The leading variants come first throughout."""

from collections.abc import Callable

import pandas as pd
import xarray as xr

from jaxface.report import display, methods, prose
from jaxface.report.document import Document, Picture, Section
from jaxface.results import leaders
from jaxface.results.answers import ranked_answers
from jaxface.results.mistakes import hardest
from jaxface.results.tested import is_unbalanced, known_metrics, metric_of, predicts

# The tables of `results.tables.files`, by name.
Frames = dict[str, pd.DataFrame]
# What gives the pictures of one of `painters.PARTS`.
Pictures = Callable[[str], list[Picture]]
_PAPER_ROWS = 40
_SENTENCES = 10


def of_run(results: xr.Dataset, frames: Frames, pictures: Pictures) -> Document:
    ranked = None
    sections = []
    if "headline" in frames:
        ranked = leaders.rank(frames["headline"], frames.get("comparisons"))
        sections.append(_answer(results, frames, ranked, pictures))
        if "comparisons" in frames:
            sections.append(comparisons(results, frames["comparisons"], ranked, prose.caveat(results)))

    summary = display.summary(results, frames["summary"], display.MOST_ROWS)
    summary = summary._replace(paper=display.summary(results, frames["summary"], _PAPER_ROWS, brief=True))
    sections.append(Section("Notes", items=prose.notes(results)))
    sections.append(Section("Settings", tables=[summary], pictures=pictures("settings")))
    if predicts(results):
        sections += _details(results, frames, pictures)
    sections.append(Section("Training", pictures=pictures("training")))
    sections.append(Section("What was learnt", pictures=pictures("learnt")))
    sections.append(Section("Methods", [methods.paragraph(results)], latex="methods"))
    return Document(results.attrs["title"], prose.lead(results, ranked, frames.get("baselines")), sections)


def comparisons(results: xr.Dataset, frame: pd.DataFrame, ranked: pd.DataFrame, caveat: str) -> Section:
    """The leader against each of the others, and then the other pairs."""
    if frame.empty:
        return Section("")
    pairs = leaders.leaders_first(frame, ranked)
    of_leader = pairs.loc[pairs["a"] == pairs["a"][0], "verdict"].tolist()
    sentences = of_leader[:_SENTENCES]
    if len(sentences) < len(pairs):
        sentences.append(f"The table has these and the other {len(pairs) - len(sentences):,} pairs.")
    tables = display.comparisons(pairs, methods.paired_test(results), caveat)
    return Section("Is A better than B?", items=sentences, tables=tables)


def _answer(results: xr.Dataset, frames: Frames, ranked: pd.DataFrame, pictures: Pictures) -> Section:
    tables = [display.headline(ranked, frames.get("baselines"), prose.caveat(results), is_unbalanced(results))]
    if results.sizes.get("target", 1) > 1:
        order = ranked["variant"].tolist()
        caption = "Each predicted column alone."
        tables.append(display.by_part(results, frames["targets"], "targets", ["target"], caption, order))
    tables += display.chosen(results, ranked_answers(results))
    return Section(
        "Answer", tables=tables, pictures=pictures("answer"), items=prose.never_predicted(ranked, _SENTENCES)
    )


def _details(results: xr.Dataset, frames: Frames, pictures: Pictures) -> list[Section]:
    answers = ranked_answers(results)
    order = [answer.variant for answer in answers]
    tables = []
    if "classes" in frames:
        tables += display.by_group(results, frames["classes"], "classes", "Recall of each class.", order)
    if "breakdown" in frames:
        caption = f"The {metric_of(results).title} among the test images that share a value of another column."
        parts = ["column", "group", "tests"]
        tables.append(display.by_part(results, frames["breakdown"], "breakdown", parts, caption, order))
    caption = f"The {known_metrics(results)[0].title} for each person."
    tables += display.by_group(results, frames["people"], "people", caption, order)

    title = "Classes and people" if "classes" in frames else "Values and people"
    drawn = [*pictures("confusions"), *pictures("breakdown"), *pictures("people")]
    mistakes = display.mistakes(results, hardest(results, answers[0]), prose.for_leader(answers))
    return [
        Section(title, tables=tables, pictures=drawn),
        Section("Mistakes", tables=mistakes, pictures=pictures("mistakes")),
    ]
