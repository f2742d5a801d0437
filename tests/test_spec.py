import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, make_plan

from jaxface import InputError
from jaxface.config.files import parse_overrides, read_sweep, shipped
from jaxface.running.study import prepare
from jaxface.training.tiling import local_hardware


def settings(sweep, **overrides):
    return [row.setting for row in read_sweep(sweep, overrides).rows]


def test_the_default_is_the_studys_pose_classifier():
    sweep = read_sweep({})
    (row,) = sweep.rows
    expected = {
        "features.scaling": "zscore",
        "projection.kind": "none",
        "model.hidden": (5,),
        "model.activation": "logistic",
        "model.init": "zero-hidden",
        "train.loss": "mse",
        "train.optimizer": "gdm",
        "train.learning_rate": 0.3,
        "train.momentum": 0.6,
        "train.epochs": 1500,
    }
    assert sweep.seeds == tuple(range(20))
    assert {key: row.setting.value(key) for key in expected} == expected


@pytest.mark.parametrize(
    "kind", [{"features.kind": "hog"}, {"features.kind": "lbp"}, {"model.kind": "linear"}], ids=str
)
@pytest.mark.parametrize(
    "key", [{"train.learning_rate": 0.1}, {"train.batch_size": 16}, {"features.scaling": "zscore"}]
)
def test_no_number_or_scaling_changes_the_optimiser(kind, key):
    assert settings(kind | key)[0].value("train.optimizer") == "gdx"


@pytest.mark.parametrize(
    ("key", "value", "other", "default"),
    [
        ("model.activation", "relu", "model.init", "glorot"),
        ("model.hidden", [[8, 4]], "model.init", "glorot"),
        ("model.kind", "convnet", "model.init", "glorot"),
        ("train.optimizer", "adam", "train.learning_rate", 1e-3),
        ("features.kind", "lbp", "features.scaling", "none"),
        ("image.crop", "eyes", "image.width", 110),
    ],
)
def test_defaults_follow_the_kind(key, value, other, default):
    assert settings({key: value})[0].value(other) == default


@given(
    st.lists(st.floats(0.01, 9), min_size=1, max_size=4),
    st.lists(st.integers(1, 99), min_size=1, max_size=4),
    st.sets(st.sampled_from(["gdm", "adam", "rprop"])),
)
def test_the_grid_is_the_product_without_duplicates(rates, widths, others):
    grid = settings(
        {
            "model": {"hidden": widths},
            "train": {"learning_rate": rates, "momentum": [0, 0.5], "optimizer": ["sgd", *others]},
        }
    )
    each = {"sgd": 2 * len(set(rates)), "gdm": 2 * len(set(rates)), "adam": len(set(rates)), "rprop": 1}
    assert len(grid) == len(set(grid)) == len(set(widths)) * math.fsum(each[name] for name in ["sgd", *others])


def test_variants_are_a_union_and_compare_splits_them():
    variants = [{"name": "slow", "train": {"learning_rate": 0.1}}, {"name": "fast", "train.learning_rate": [1, 2]}]
    sweep = read_sweep({"compare": "model.hidden", "model": {"hidden": [2, [4, 3]]}, "variant": variants})
    assert [row.variant for row in sweep.rows] == [
        "slow, 2",
        "slow, 4×3",
        "fast, 2",
        "fast, 2",
        "fast, 4×3",
        "fast, 4×3",
    ]


def test_overrides_replace_a_key_whole_and_everywhere():
    overrides = parse_overrides(
        ["train.momentum=[0, 0.5]", "split.test_fraction = 0.2", "title=a=b", "data.where.eyes=open"]
    )
    sweep = read_sweep({"split": {"folds": 3}, "variant": [{"name": "a", "train.momentum": 0.9}]}, overrides)
    assert [row.setting.train["momentum"] for row in sweep.rows] == [0, 0.5]
    assert (sweep.split.folds, sweep.title, sweep.data.where) == (None, "a=b", {"eyes": ("open",)})


def test_numpy_values_and_ranges_are_axes():
    assert len(settings({"train": {"learning_rate": np.geomspace(0.1, 1, 3)}, "model": {"hidden": range(1, 3)}})) == 6


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"train": {"learning_rat": 1}}, "unknown key train.learning_rat; did you mean learning_rate"),
        ({"trian": {"epochs": 1}}, "did you mean train"),
        ({"model": {"epochs": 1}}, "did you mean train.epochs"),
        ({"train": {"seeds": 1}}, "top of the file"),
        ({"train": {"momentum": [0.5, 1.5]}}, "train.momentum = 1.5, but it should be less than 1"),
        ({"train": {"epochs": True}}, "train.epochs = True"),
        ({"train": {"learning_rate": float("nan")}}, "finite"),
        ({"train": {"epochs": []}}, "nothing to run"),
        ({"model": {"kind": "forest"}}, "Choose from: mlp, linear"),
        ({"model": {"kind": "knn", "hidden": 4}}, "model.hidden is set, but no setting uses it"),
        ({"model": {"kind": "knn", "distance": "chi2"}, "projection": {"kind": "lda"}}, "never negative"),
        ({"model": {"activation": "relu", "init": "zero-hidden"}}, "never learn"),
        ({"split": {"folds": 3, "test_fraction": 0.2}}, "keep one"),
        ({"split": {"folds": [3, 4]}}, "split.folds"),
        ({"image": {"height": 3}}, "go together"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"variant": [{"name": "a"}, {"name": "a"}]}, "name of its own"),
        ({"variant": [{"name": "a", "split.folds": 2}]}, "variants share"),
        ({"seeds": 1000, "train": {"epochs": range(1000), "goal": range(1000)}}, "limits are"),
    ],
)
def test_mistakes_name_their_cause(sweep, message):
    with pytest.raises(InputError, match=message):
        read_sweep(sweep)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"train": {"optimizer": "adam", "form": "gram"}}, "exact only"),
        ({"model.kind": "convnet", "train": {"optimizer": "sgd", "form": "gram"}}, "exact only"),
        ({"model.kind": "convnet", "projection.kind": "pca"}, "needs an image or a map"),
        ({"features": {"kind": "boosted-lbp", "window_min": 22}}, "more than window_height"),
    ],
)
def test_what_needs_shapes_is_refused_while_planning(demo, sweep, message):
    study = prepare(read_sweep(sweep | {"image": SMALL}), demo)
    with pytest.raises(InputError, match=message):
        make_plan(study, local_hardware())


def test_a_file_saved_on_windows_finds_its_data_beside_it():
    Path("in").mkdir()
    Path("in/a.toml").write_bytes("title = 'é'\r\n[data]\r\nsource = 'my\\faces'\r\n".encode("utf-8-sig"))
    sweep = read_sweep("in/a.toml")
    assert (sweep.title, Path(sweep.data.source)) == ("é", Path("in/my/faces"))


@pytest.mark.parametrize("name", shipped())
def test_shipped_sweeps_are_valid(name):
    assert read_sweep(name).title != name
