import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import FIXTURES, SMALL, blobs, cli

import jaxface
from jaxface import InputError

BASE = {"seeds": 2, "image": SMALL, "split": {"test_fraction": 0.3}}


@pytest.mark.parametrize(
    "keys",
    [
        {"train.epochs": 100, "model.init": "uniform", "train.weight_decay": 0.01, "train.form": "gram"},
        {
            "train.epochs": 30,
            "model.hidden": [[9, 5]],
            "train.optimizer": "adam",
            "projection.kind": "olpp",
            "features.kind": "gabor",
        },
        {
            "train.epochs": 1,
            "model.kind": "convnet",
            "features.kind": "hog",
            "features.cell": 3,
            "augment.shift": 0.1,
            "augment.copies": 1,
        },
        {"train.epochs": 30, "model.kind": "linear", "features.center": "person", "image.lighting": "local"},
        {"model.kind": "knn", "model.distance": "chi2", "features.kind": "boosted-lbp", "model.neighbors": 3},
    ],
    ids=["gram", "deep", "convnet", "centred", "knn"],
)
def test_an_export_predicts_what_the_sweep_did_before_and_after_loading(demo, keys):
    """The sweep with extra people held out trains on just what the export is refitted on."""
    known, new = demo.take(np.arange(192)), demo.take(np.arange(192, 256))
    model = jaxface.export(jaxface.run(BASE | keys, known), "m.npz", data=known, seeds=2)
    predictions = jaxface.predict("m.npz", new)
    pd.testing.assert_frame_equal(predictions, model.predict(new), check_exact=True)
    held_out = jaxface.run(BASE | keys | {"split": {"test_subjects": ["p07", "p08"]}}, demo.take(np.arange(256)))
    assert (predictions["label"] == held_out["class"].values[held_out["ensemble_prediction"][0, 0, 192:]]).mean() > 0.98
    assert ("features of training images" in model.describe()) == (keys.get("model.kind") == "knn")
    if "features.center" in keys:
        with pytest.raises(InputError, match="lone image"):
            model.predict(new.images()[0])


def test_the_best_or_the_named_setting_is_exported():
    faces, variants = (
        blobs(),
        [{"name": "bad", "model.neighbors": [999, 998]}, {"name": "good", "model.neighbors": 5}],
    )
    results = jaxface.run({"model.kind": "knn", "variant": variants}, faces)
    chosen = [
        jaxface.export(results, data=faces, **keys).setting.model["neighbors"]
        for keys in ({}, {"variant": "bad"}, {"setting": 1})
    ]
    assert chosen == [5, 999, 998]
    Path("notes.txt").write_text("mine")
    for keys, message in [
        ({"variant": "god"}, "good"),
        ({"setting": 7}, "no setting 7"),
        ({"data": blobs(seed=1)}, "not the data"),
        ({"path": "notes.txt"}, "exists"),
    ]:
        with pytest.raises(InputError, match=message):
            jaxface.export(results, **({"data": faces} | keys))


def test_early_stopping_is_kept_in_the_refit():
    faces = blobs()
    model = jaxface.export(
        jaxface.run({"seeds": 1, "split": {"validation": 0.25, "folds": 2}, "train.epochs": 30}, faces), data=faces
    )
    assert 50 < int(model.origin.split("fitted on ")[1].split()[0]) < 60


@pytest.mark.slow
def test_export_and_predict_from_the_command_line(demo):
    faces = demo.where({"pose": "straight", "expression": ["happy", "sad"]})
    for row, image in zip(faces.table.itertuples(), faces.images(), strict=True):
        Path("faces", row.subject).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"faces/{row.subject}/{row.expression}-{row.eyes}.png")
    Path("a.toml").write_text(
        'seeds = 2\n[data]\nsource = "faces"\npattern = "{subject}/{label}-*"\n'
        '[image]\ncrop = "face"\ndetector = "cascade"\n[train]\nepochs = 200\n'
    )
    cli("run", "a.toml", "--no-report")
    cli("export", "reports/a", "model")
    table = pd.read_csv(io.StringIO(cli("predict", "model", "faces", "--csv").stdout))
    assert list(table)[:5] == ["image", "label", "score_happy", "score_sad", "face_found"]
    assert np.mean([label in path for path, label in table[["image", "label"]].values]) > 0.9
    assert f"{table['score_sad'][0]:.3f}" in cli("predict", "model", table["image"][0]).stdout

    # A released model that crops the face names no detector.
    arrays = dict(np.load("model"))
    header = json.loads(str(arrays["header"]))
    assert header["setting"]["image"].pop("detector") == "cascade"
    np.savez("released.npz", **(arrays | {"header": json.dumps(header)}))
    assert jaxface.load_model("released.npz").setting.view.detector == "cascade"


def test_a_damaged_or_newer_file_gets_a_clear_error():
    content = (FIXTURES / "model-1.npz").read_bytes()
    for damaged in (b"", content[: len(content) // 2], content[:3000] + bytes(40) + content[3040:]):
        Path("m.npz").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            jaxface.load_model("m.npz")
    arrays = dict(np.load(FIXTURES / "model-1.npz"))
    np.savez("m.npz", **(arrays | {"header": json.dumps({"format_version": 99})}))
    with pytest.raises(InputError, match="upgrade jaxface"):
        jaxface.load_model("m.npz")


def test_an_export_reads_the_data_again_as_it_was_loaded():
    faces = jaxface.load("demo", where={"eyes": "open"})
    results = jaxface.run(BASE | {"model.kind": "knn", "data.where": {"expression": "sad"}}, faces)
    assert "fitted on 60 images" in jaxface.export(results).origin
