import csv
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import HOSTILE, SMALL, blobs, cli

import jaxface
from jaxface import InputError, plots, tables


@pytest.fixture(scope="module")
def rates(demo):
    sweep = {
        "seeds": 3,
        "image": SMALL,
        "split.folds": 3,
        "train": {"learning_rate": [0.1, 1, 3], "momentum": [0, 0.9], "epochs": 40},
    }
    return jaxface.run(sweep, demo.where({"eyes": "open"}))


@pytest.fixture
def page(browser):
    return browser.new_context(viewport={"width": 375, "height": 700}, offline=True).new_page()


def test_a_report_has_the_files_and_columns_of_the_interface(rates):
    jaxface.write_report(rates, "out")
    runs = pd.read_csv("out/runs.csv")
    assert list(runs)[:14] == [
        "variant", "setting", "train.learning_rate", "train.momentum", "fold", "seed", "status", "epochs",
        "train_mse", "test_mse", "train_accuracy", "test_accuracy", "partiality", "seconds",
    ]  # fmt: skip
    np.testing.assert_allclose(runs["test_accuracy"], rates["test_accuracy"].values.ravel())
    assert list(pd.read_csv("out/headline.csv"))[:4] == ["variant", "accuracy", "low", "high"]
    assert pd.read_csv("out/splits.csv").shape == (45, 3)
    figures = {
        "headline",
        "breakdown",
        "by-train-learning-rate",
        "by-train-momentum",
        "heat-map",
        "confusion",
        "people",
        "curves",
        "weights",
    }
    figures |= {"curves-by-train-learning-rate", "curves-by-train-momentum"}
    assert {path.name for path in Path("out/figures").iterdir()} == {
        f"{name}.{kind}" for name in figures for kind in ("png", "pdf")
    }
    assert all("ynthetic" in path.read_text() for path in Path("out/tables").iterdir())
    assert jaxface.open_results("out").equals(rates)
    methods = Path("out/tables/methods.tex").read_text()
    assert all(
        fact in methods for fact in ("240 images of 15 people", "3 folds of people", "inner folds", "3 seeds", "jax 0.")
    )


def test_keys_that_go_together_get_a_curve_for_each_pair(rates):
    pairs = rates.isel(setting=[0, -1])
    ax = plots.curves_by(pairs, "train.momentum", ax=Figure().add_subplot())
    values = zip(pairs["train.momentum"].values, pairs["train.learning_rate"].values, strict=True)
    assert [line.get_label() for line in ax.lines] == [f"{momentum:g}, {rate:g}" for momentum, rate in values]


def test_plots_draw_the_results_on_the_axes_given(rates):
    ax = Figure().add_subplot()
    assert plots.axis(rates, "train.learning_rate", "test_accuracy", by="train.momentum", ax=ax) is ax
    summary = tables.summary(rates)
    np.testing.assert_allclose(
        ax.lines[1].get_xydata(), summary[["train.learning_rate", "test_accuracy_mean"]][1::2] * [1, 100]
    )
    line = plots.curves(rates, 4, Figure().add_subplot()).lines[0]
    np.testing.assert_allclose(line.get_ydata(), rates["train_curve"][4].mean(["fold", "seed"]), rtol=1e-5)
    assert line.get_ydata()[-1] == pytest.approx(rates["train_mse"][4].mean().item(), rel=1e-5)
    heat = (
        plots.heat_map(rates, "train.learning_rate", "train.momentum", ax=Figure().add_subplot()).images[0].get_array()
    )
    np.testing.assert_allclose(heat.T.ravel(), 100 * summary["test_accuracy_mean"])
    np.testing.assert_allclose(
        plots.confusion(rates).images[0].get_array().diagonal(), 100 * tables.classes(rates)["recall"]
    )


def test_faces_appear_only_on_request(demo):
    sweep = {
        "image": SMALL,
        "model.kind": "knn",
        "projection.kind": "pca",
        "features.scaling": ["zscore", "unit"],
        "split.test_fraction": 0.3,
    }
    assert not {"scaled_face", "rebuilt_face", "hardest_face"} & jaxface.run(sweep, demo, out="out").keys()
    assert not list(Path("out/figures").glob("*face*"))
    jaxface.run(sweep | {"report.faces": True}, demo, out="out")
    assert {path.stem for path in Path("out/figures").glob("*face*")} == {"scaled-face", "rebuilt-face"}


def test_hostile_text_stays_text_in_files_figures_and_the_terminal(hostile):
    for path in hostile.glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.open(encoding="utf-8-sig")) for cell in row)
    assert "'=1+1" in (hostile / "classes.csv").read_text()
    markdown = (hostile / "report.md").read_text(encoding="utf-8")
    assert "<script" not in markdown and r"\[red\]\|\*a\*\\" in markdown and r"\$x^\$" in markdown
    printed = cli("report", hostile).stdout
    assert all(name in printed for name in HOSTILE)
    if shutil.which("pdftotext"):
        drawn = subprocess.check_output(["pdftotext", hostile / "figures/embedding.pdf", "-"], text=True)
        assert all(name in drawn for name in HOSTILE[1:])


def test_the_page_works_offline_on_a_phone_and_keeps_text_as_text(hostile, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((hostile / "report.html").as_uri())
    assert page.title() == page.inner_text("h1") == " ".join(HOSTILE)
    assert set(page.locator("#headline tbody td:first-child").all_inner_texts()[:6]) == set(HOSTILE)
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 1


def test_a_thousand_settings_stay_small_and_sort(page):
    train = {"learning_rate": np.geomspace(0.01, 30, 40), "momentum": np.linspace(0, 0.96, 25), "epochs": 10}
    results = jaxface.run({"seeds": 2, "split": {"test_fraction": 0.4, "select": "none"}, "train": train}, blobs())
    path = jaxface.write_report(results, "out")
    assert path.stat().st_size < 5e6
    page.goto(path.resolve().as_uri())
    for descending in (False, True):
        page.click("#summary th:nth-child(4)")
        column = [float(cell.split()[0]) for cell in page.locator("#summary td:nth-child(4)").all_text_contents()]
        assert len(column) == 1000 and len(set(column)) > 5 and column == sorted(column, reverse=descending)


def test_separate_runs_are_paired_only_on_the_same_data_and_splits(demo):
    for name, keys in {"a": {}, "b": {"image.height": 8}, "c": {"split.seed": 1}}.items():
        jaxface.run({"image": SMALL, "model.kind": "knn"}, demo, overrides=keys, out=name, report=False)
    assert "corrected p" in cli("report", "a", "b", "--out", "both").stdout
    names = ["a (image.height = 15)", "b (image.height = 8)"]
    assert pd.read_csv("both/comparisons.csv")[["a", "b"]].values.tolist() == [names]
    lead = Path("both/report.md").read_text(encoding="utf-8").splitlines()[2]
    assert lead.startswith(tuple(f"“{name}” comes first" for name in names))
    assert "Nadeau and Bengio" in lead and "The runs differ in image.height." in lead
    assert "refused: the splits of a and c differ" in cli("report", "a", "c", "--out", "both").stdout
    assert not Path("both/comparisons.csv").exists()


def test_only_an_empty_or_own_folder_is_written(rates):
    Path("mine").mkdir()
    Path("mine/report.md").write_text("my thesis")
    with pytest.raises(InputError, match="not jaxface's"):
        jaxface.write_report(rates, "mine")
    assert [path.read_text() for path in Path("mine").iterdir()] == ["my thesis"]


def test_a_selection_of_settings_gets_a_report(rates):
    best = rates["first_weights_of"].item()
    for name, settings in {"with": [best], "without": sorted({0, 1, 2} - {best})}.items():
        jaxface.write_report(rates.sel(setting=settings), name)
        assert Path(name, "figures/weights.png").exists() == (name == "with")
