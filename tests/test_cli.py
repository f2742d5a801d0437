import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_dinov2
from PIL import Image
from support import FIXTURES, cli, write_images

import jaxface
from jaxface.config.files import read_sweep, shipped
from jaxface.config.preview import read_preview
from jaxface.data.labels.columns import BOX
from jaxface.data.options import View
from jaxface.data.storage.download import YUNET_NAME
from jaxface.running.experiment import describe_plan
from jaxface.running.study import prepare

IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imports_jax(done):
    return bool(re.search(r"\| +jax$", done.stderr, re.MULTILINE))


@pytest.mark.slow
def test_pose_on_the_real_faces(cmu):
    done = cli("run", "pose", "--data", cmu, env=IMPORTS | {"FORCE_COLOR": "1", "TERM": "xterm"})
    results = jaxface.open_results("reports/pose")
    assert results["status"].size == 100 and results["form"].item() == "gram"
    assert 0.70 < pd.read_csv("reports/pose/headline.csv")["accuracy"][0] < 0.78
    assert "±" in done.stdout and imports_jax(done)
    assert len(set(re.findall(r"Training .*?(\d+)%", done.stderr))) > 2


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["--help"], 0, "predict"),
        (["sweeps"], 0, "best-pose"),
        (["sweeps", "pose"], 0, "[train]"),
        (["report", FIXTURES / "results-1.nc", "--out", "again"], 0, "95% interval"),
        (["run", "pse"], 2, "did you mean pose"),
        (["run", "bad.toml"], 2, "bad.toml: unknown key trian.epochs"),
        (["run", "demo", "--set", "split.folds=1"], 2, "split.folds = 1"),
        (["inspect", "demo", "--set", "image.hieght=8"], 2, "did you mean height"),
        (["run", "demo", "--data", "nowhere"], 2, "nowhere does not exist"),
        (["report", "nowhere"], 2, "does not exist"),
    ],
    ids=str,
)
def test_help_reports_and_mistakes_need_no_jax(arguments, code, text):
    Path("bad.toml").write_text("[trian]\nepochs = 5\n")
    done = cli(*arguments, code=code, env=IMPORTS)
    assert text in (done.stderr if code else done.stdout)
    assert not imports_jax(done) and not Path("reports").exists()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["bad.toml"], "bad.toml: unknown key train.epoch"),
        (["demo", "--set", "train.momentum=2"], "train.momentum = 2"),
    ],
)
def test_a_mistake_in_a_kinds_key_is_named_and_nothing_is_written(arguments, text):
    Path("bad.toml").write_text("[train]\nepoch = 5\n")
    assert text in cli("run", *arguments, code=2).stderr
    assert not Path("reports").exists()


def test_inspect_reads_the_first_image_keys_and_runs_no_code():
    Path("a.toml").write_text(
        "data.source = 'faces'\nimage.height = [6, 9]\nimage.width = 5\nmodel.kind = 'absent.py:network'\n"
        "[[variant]]\nname = 'a'\nimage.lighting = ['local', 'global']\n"
    )
    preview = read_preview("a.toml")
    assert (preview.data.source, preview.view, preview.lighting) == ("faces", View(6, 5), "local")


def test_a_dry_run_prints_the_plan_and_writes_nothing():
    plan = cli("run", "pose", "--data", "demo", "--dry-run").stdout
    assert re.search(r"(?s)runs +100,.*compilations +1, in the Gram form.*memory +about \d", plan)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", [name for name in shipped() if not name.startswith(("expressions-", "angles"))])
def test_every_shipped_sweep_can_be_planned_on_the_demo(name):
    uses_dinov2 = "dinov2" in shipped()[name].read_text()
    # Random weights stand in for the real ones, which a plan does not read.
    stand_in = {"features.weights": str(tiny_dinov2.save(Path("tiny"))), "features.layer": 2} if uses_dinov2 else {}
    sweep = read_sweep(name, stand_in)
    has_weights = Path(os.environ.get("JAXFACE_MODELS", ""), YUNET_NAME).is_file()
    if not has_weights and any(row.setting.value("image.detector") == "yunet" for row in sweep.rows):
        pytest.skip(f"JAXFACE_MODELS names no folder with {YUNET_NAME}")
    assert "synthetic demo faces" in describe_plan(prepare(sweep, "demo"), Path("out"), None)


def test_the_angles_sweep_can_be_planned_on_faces_with_boxes_and_angles():
    images = np.random.default_rng(0).integers(0, 256, (20, 12, 12), np.uint8)
    columns = {"pan": np.arange(20) - 10, "tilt": np.arange(20) % 3, "subject": np.arange(20) % 5}
    box = dict(zip(BOX, np.tile([[1], [1], [9], [9]], 20), strict=True))
    sweep = read_sweep("angles", {"data.mirrored": {"pan": "negate", "tilt": "keep"}})
    study = prepare(sweep, jaxface.load({"images": images, **columns, **box}))
    assert "pan, tilt" in describe_plan(study, Path("out"), None)


def test_other_data_gets_a_folder_of_its_own():
    Path("a.toml").write_text("[data]\nsource = 'demo'\n[image]\nheight = 8\nwidth = 8\n[model]\nkind = 'knn'\n")
    for key in ("model.neighbors=1", "split.seed=1", "model.neighbors=3"):
        cli("run", "a.toml", "--no-report", "--set", key)
    assert sorted(path.name for path in Path("reports").iterdir()) == ["a", "a-2"]
    assert len(list(Path("reports/a/earlier").iterdir())) == 1
    assert not Path("reports/a/report.html").exists()


def test_inspect_lists_counts_skipped_files_and_duplicates():
    root = write_images("faces", ["KA.AN1.1.tiff", "KA.HA1.2.tiff", "NA.HA1.3.tiff"])
    (root / "NA.AN1.4.tiff").write_bytes((root / "KA.HA1.2.tiff").read_bytes())
    (root / "NA.SA1.5.tiff").write_bytes(b"II*")
    done = cli("inspect", "faces", env=IMPORTS)
    assert not imports_jax(done)
    for fact in (
        "4 images of 2 people",
        "4 of 12×10",
        "angry (2), happy (2)",
        "Skipped NA.SA1.5",
        "another person: NA.AN1.4.tiff = KA.HA1.2",
    ):
        assert fact in done.stdout
    assert Image.open("reports/inspect-faces/contact-sheet.png").width > 500


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux's limit on memory")
def test_a_billion_runs_are_refused_under_a_cap_on_memory():
    axis = list(range(1, 1001))
    Path("a.toml").write_text(f"seeds = 1000\n[model]\nhidden = {axis}\n[train]\nepochs = {axis}\n")
    done = cli("run", "a.toml", code=2, ulimit="-v 500000", env=IMPORTS)
    assert "1,000,000,000 runs" in done.stderr and not imports_jax(done)
