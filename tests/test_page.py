"""The report as a reader meets it: in a browser, on a phone, in print and in LaTeX."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SMALL, blobs, from_arrays

import jaxface
from jaxface import tables
from jaxface.report import latex
from jaxface.report.document import Table

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
PHONE = {"width": 375, "height": 700}
DESKTOP = {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """24 variants, from bad to good and back, so that the leader is not the first."""
    variants = [{"name": f"a long name, for {k} neighbours", "model.neighbors": k} for k in range(1, 23)]
    variants = [{"name": "everyone", "model.neighbors": 999}, *variants, {"name": "two", "model.neighbors": [2, 40]}]
    out = tmp_path_factory.mktemp("many")
    faces = blobs(people=30, each=12, signal=0.3)
    return jaxface.run({"model.kind": "knn", "split.folds": 10, "variant": variants}, faces, out=out), out


def opened(browser, folder, viewport, **options):
    page = browser.new_context(viewport=viewport, offline=True, **options).new_page()
    page.goto((folder / "report.html").as_uri())
    return page


def test_the_report_leads_with_the_best_variant_and_its_rivals(many):
    results, out = many
    headline = pd.read_csv(out / "headline.csv")
    order = headline.sort_values("value", ascending=False, kind="stable")["variant"].tolist()
    ranking = tables.ranking(results)
    assert ranking["variant"].tolist() == order and order[0] != headline["variant"][0]
    np.testing.assert_array_equal(ranking["rank"], stats.rankdata(-ranking["value"].round(9), "min"))

    pairs = pd.read_csv(out / "comparisons.csv")
    pairs = pairs[(pairs["a"] == order[0]) | (pairs["b"] == order[0])]
    behind = set(pairs.loc[pairs["p_holm"] < 0.05, ["a", "b"]].values.ravel()) - {order[0]}
    assert set(ranking.loc[ranking["standing"] == "behind the leader", "variant"]) == behind >= {"everyone"}

    page = (out / "report.md").read_text(encoding="utf-8")
    lead = page.splitlines()[2]
    assert lead.startswith(f"“{order[0]}” leads the 24 variants.") and "itself a choice" in lead
    assert f"{23 - len(behind)} variants cannot be told from it" in lead
    assert page.split("| uncorrected p |")[1].splitlines()[2].startswith(f"| {order[0]} | {order[1]} |")
    assert "The best 4 of 24 variants." in page and f"for “{order[0]}”, the leader of 24 variants" in page


def test_the_methods_name_the_protocol_and_each_setting(many):
    methods = (many[1] / "tables/methods.tex").read_text(encoding="utf-8").replace(r"\allowbreak{}", "")
    assert "subject-independent 10-fold cross-validation with nested selection" in methods
    assert "model (knn, distance euclidean)" in methods and "``two'' also had: model (neighbors 2 or 40)" in methods


def test_the_hardest_images_are_listed_and_shown_on_request(demo):
    sweep = {"seeds": 3, "image": SMALL, "split.folds": 3, "train.epochs": 10, "report.faces": True}
    faces = demo.where({"eyes": "open"})
    results = jaxface.run(sweep, faces, out="out")
    listed = tables.mistakes(results)
    share_wrong = 1 - tables.predictions(results).set_index("image")["share_right"]
    np.testing.assert_allclose(listed["share_wrong"], share_wrong[listed["image"]])
    np.testing.assert_allclose(listed["share_wrong"], share_wrong.nlargest(24))
    assert (listed["label"] != listed["mistaken_for"]).all()
    np.testing.assert_array_equal(jaxface.open_results("out")["hardest_face"], faces.images(15, 16)[listed["image"]])
    assert Path("out/figures/mistakes.pdf").exists()


def test_every_figure_and_table_links_to_a_file(many, browser):
    page = opened(browser, many[1], DESKTOP)
    links = [
        [link.get_attribute("href") for link in figure.locator("a").all()] for figure in page.locator("figure").all()
    ]
    assert len(links) > 8 and all(len(own) == 2 for own in links)
    assert all((many[1] / link).is_file() for own in links for link in own)


def test_a_long_table_says_what_it_hides_and_sorts_and_filters_from_its_top(many, browser):
    page = opened(browser, many[1], DESKTOP)
    figure = page.locator("figure", has=page.locator("#comparisons"))
    assert "more rows" in figure.locator(".hint").inner_text() and figure.locator(".count").inner_text() == "276 rows"
    figure.locator(".scroll").evaluate("element => element.scrollTop = 3000")
    heading = figure.locator("th", has_text="uncorrected p")
    assert "↕" in heading.evaluate("th => getComputedStyle(th, '::after').content")
    heading.press("Enter")
    assert figure.locator(".scroll").evaluate("element => element.scrollTop") == 0
    found = figure.locator("td:last-child").evaluate_all("cells => cells.map(cell => +cell.dataset.value)")
    np.testing.assert_allclose(found, np.sort(pd.read_csv(many[1] / "comparisons.csv")["p"]), rtol=1e-12)

    figure.locator("input").fill("EVERYONE")
    assert figure.locator("tbody tr:visible").count() == 23
    assert figure.locator(".count").inner_text() == "23 of 276 rows"


def test_a_phone_keeps_the_first_column_and_each_heading_over_its_cells(many, browser):
    page = opened(browser, many[1], PHONE, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert max(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor")))) < 60
    figure = page.locator("figure", has=page.locator("#comparisons"))
    assert "more columns" in figure.locator(".hint").inner_text()
    before = figure.locator("td").first.bounding_box()["x"]
    figure.locator(".scroll").evaluate("element => element.scrollTo(999, 0)")
    assert figure.locator("td").first.bounding_box()["x"] == before
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert figure.locator("th").evaluate_all(edges) == figure.locator("tr:first-child td").evaluate_all(edges)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_in_print_every_page_of_a_table_has_its_headings(many, browser):
    opened(browser, many[1], DESKTOP).pdf(path="page.pdf")
    sheets = subprocess.check_output(["pdftotext", "-layout", "page.pdf", "-"], text=True).split("\f")
    of_table = [sheet for sheet in sheets if re.search(r"neighbours +a long name.* \+\d", sheet)]
    assert len(of_table) > 3 and all("uncorrected p" in sheet for sheet in of_table)


def typeset(sources):
    """LaTeX's complaints of boxes that do not fit."""
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{sources}\end{{document}}"
    Path("paper.tex").write_text(document, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], capture_output=True)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-1500:]
    return re.findall(r"Overfull .*|Float too large.*", log)


@needs_latex
def test_every_latex_table_fits_an_article(many, hostile):
    assert typeset(r"\begin{table}\hbox to 1cm{far too wide for this box}\end{table}")  # such faults are seen
    paths = [*(many[1] / "tables").iterdir(), *(hostile / "tables").iterdir()]
    assert not typeset("\n".join(path.read_text(encoding="utf-8") for path in paths))
    tex = (many[1] / "tables/comparisons.tex").read_text()
    assert tex.count(r"\\" + "\n") == 276 + tex.count(r"\midrule")
    assert "optimistic" not in (many[1] / "tables/headline.tex").read_text()


@needs_latex
def test_random_tables_fit_an_article():
    rng = np.random.default_rng(0)

    def words():
        letters = list(rng.choice(["MW%@", "abc_/.", "ABCDEGHK&#", "dhkmnu", '<>~^\\|*"{}$', "il1"]))
        return " ".join("".join(rng.choice(letters, rng.choice([2, 7, 16, 50]))) for _ in range(rng.integers(1, 4)))

    sources = []
    for number in range(12):
        rows = rng.choice([2, 30])
        columns = {}
        for _ in range(rng.integers(1, 12)):
            is_text = not columns or rng.random() < 0.4
            columns[words()] = [words() if is_text else f"{rng.normal():+.3g} ± 0.1" for _ in range(rows)]
        sources.append(latex.to_latex(Table(f"t{number}", words(), columns)) + r"\clearpage")
    assert not typeset("\n".join(sources))


def test_thousands_of_people_are_cut_with_a_word():
    rng = np.random.default_rng(0)
    faces = from_arrays(np.float32(rng.normal(size=(1500, 2))), label=np.arange(1500) % 2, subject=np.arange(1500))
    jaxface.run({"model.kind": "ridge"}, faces, out="out")
    assert "The 1,000 of 1,500 that fared worst." in Path("out/report.md").read_text(encoding="utf-8")
