"""Users' own code in sweeps: `"file.py:name"`, `"package.module:name"` and features functions."""

import io
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from support import cli

import jaxface
from jaxface import InputError
from jaxface.config.files import read_sweep

RNG = np.random.default_rng(0)
LABELS = np.arange(48) % 4 % 3
IMAGES = np.uint8(RNG.integers(0, 200, (48, 8, 6)) + RNG.integers(0, 50, (3, 8, 1))[LABELS])
ARRAYS = {"images": IMAGES, "label": LABELS, "subject": np.arange(48) // 6}
KNN = {"split.test_fraction": 0.5, "split.select": "none", "model.kind": "knn", "features.scaling": "none"}
FIRST_ROW = 0
CODE = """
from pathlib import Path

import jax.numpy as jnp
import optax

import jaxface
from constants import GAIN

Path("imported").touch()


def rows(image, divisor=255.0):
    return image.mean(axis=1) / divisor - 0.5


def init(key, shape, outputs):
    return jnp.zeros((shape[0], outputs))


def apply(weights, x, gain=1.0):
    return GAIN * gain * x @ weights


def descent(learning_rate=0.5):
    return optax.sgd(learning_rate)


def squares(outputs, targets, on=1.0):
    return jnp.square(outputs - on * jnp.eye(3)[targets]).sum(axis=1)


network = jaxface.Network(init, apply)
"""
SWEEP = """
seeds = 1
data.source = "faces.npz"
split.test_fraction = 0.5
features = { kind = "mine.py:rows", scaling = "none", divisor = 200 }
model = { kind = "mine.py:network", gain = 2 }
train = { optimizer = "mine.py:descent", loss = "mine.py:squares", on = 3, learning_rate = 0.05, epochs = 10 }
"""


@pytest.fixture
def sweep():
    Path("study").mkdir()
    np.savez("study/faces.npz", **ARRAYS)
    Path("study/mine.py").write_text(CODE)
    Path("study/constants.py").write_text("GAIN = 1\n")
    Path("study/a.toml").write_text(SWEEP)
    return Path("study/a.toml")


def scores_by_hand(train, gain=2, on=3, epochs=10):
    """What the sweep's model gives every image, after gradient descent in NumPy on some of them."""
    x = gain * (IMAGES.mean(axis=2) / 200 - 0.5)
    weights = np.zeros((8, 3))
    for _ in range(epochs):
        errors = x[train] @ weights - on * np.eye(3)[LABELS[train]]
        weights -= 0.05 * 2 * x[train].T @ errors / len(errors)
    odds = np.exp(x @ weights)
    return odds / odds.sum(axis=1, keepdims=True)


def check_by_hand(results, **keys):
    test = results["role"].values[0] == "test"
    errors = scores_by_hand(~test, **keys) - (0.1 + 0.8 * np.eye(3)[LABELS])
    assert results["test_mse"].item() == pytest.approx(np.square(errors[test]).mean(), rel=1e-5)


def test_the_command_runs_exports_and_predicts_with_a_files_four_kinds(sweep):
    cli("run", sweep, "--out", "out", "--no-report", "--set", "train.epochs=12")
    Path("imported").unlink()
    check_by_hand(jaxface.open_results("out"), epochs=12)
    with pytest.raises(InputError, match="--sweep FILE"):
        jaxface.export("out")
    assert not Path("imported").exists()

    cli("export", "out", "model.npz", "--sweep", sweep)
    Path("imported").unlink()
    with pytest.raises(InputError, match="--sweep FILE"):
        jaxface.load_model("model.npz")
    assert not Path("imported").exists()

    printed = cli("predict", "model.npz", "study/faces.npz", "--csv", "--sweep", sweep).stdout
    scores = pd.read_csv(io.StringIO(printed)).filter(like="score_")
    np.testing.assert_allclose(scores, scores_by_hand(np.arange(48), epochs=12), atol=1e-4)


def test_an_edit_of_the_file_or_its_neighbour_leaves_no_stale_work(sweep, capsys):
    def run():
        return jaxface.run(sweep, out="out", report=False)

    check_by_hand(run())
    Path("study/mine.py").write_text(f"# A remark changes no program.\n{CODE}")
    check_by_hand(run())
    assert "Training 0 runs" in capsys.readouterr().err
    Path("study/constants.py").write_text("GAIN = 2\n")
    check_by_hand(run(), gain=4)
    Path("study/mine.py").write_text(CODE.replace("- on *", "- 2 * on *"))
    check_by_hand(run(), gain=4, on=6)


def test_a_package_gives_all_four_kinds(sweep, monkeypatch):
    monkeypatch.syspath_prepend(Path("study").resolve())
    Path("study/lab").mkdir()
    Path("study/mine.py").rename("study/lab/kinds.py")
    sweep.write_text(SWEEP.replace("mine.py", "lab.kinds"))
    try:
        check_by_hand(jaxface.run(sweep))
    finally:
        for name in ("lab", "lab.kinds", "constants"):
            sys.modules.pop(name, None)


def test_a_file_that_an_override_names_is_in_the_working_folder(sweep):
    rows = read_sweep("pose", {"features.kind": ["study/mine.py:rows", "jaxface:hog"]}).rows
    assert [row.setting.value("features.kind") for row in rows] == ["rows (own)", "hog"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model.kind": "nowhere.py:network"}, "nowhere.py does not exist"),
        ({"model.kind": "study/mine.py:netwrk"}, "did you mean network"),
        ({"model.kind": "study/mine.py"}, "write 'file.py:name'"),
        ({"model.kind": "study/mine.py:apply"}, r"jaxface.Network\(init, apply\)"),
        ({"model.kind": "study/mine.py:network", "model.gian": 2}, "did you mean gain"),
        ({"model.kind": "broken.py:network"}, "SyntaxError.*line 1"),
        ({"model.kind": "study/mine:network"}, "write 'study/mine.py:network'"),
        ({"train.loss": "study/mine.py:GAIN"}, "a name or a function"),
        ({"projection.kind": "study/mine.py:rows"}, "Choose from: none, pca"),
        ({"features.kind": lambda image, scaling=2.0: image}, "features.scaling is jaxface's; rename it"),
        ({"features.kind": lambda image, bins: image}, "features.bins has no default"),
    ],
)
def test_mistakes_name_their_cause(sweep, keys, message):
    Path("broken.py").write_text("def network(:\n")
    with pytest.raises(InputError, match=message):
        read_sweep(keys)


def in_jax(image, count=2):
    return image[FIRST_ROW : FIRST_ROW + count] ** 2


def in_numpy(image, count=2):
    return np.asarray(image)[FIRST_ROW : FIRST_ROW + count] ** 2


def check_neighbours(run, describe):
    x = np.stack([describe(np.float64(image)).ravel() for image in IMAGES])
    test = run["role"].values[0] == "test"
    peer = KNeighborsClassifier(1).fit(x[~test], LABELS[~test])
    np.testing.assert_array_equal(run["prediction"].isel(fold=0, seed=0)[test], peer.predict(x[test]))


@pytest.mark.parametrize("function", [in_jax, in_numpy])
def test_a_features_function_has_axes_and_follows_a_global(function, monkeypatch):
    for first_row in (0, 4):
        monkeypatch.setitem(globals(), "FIRST_ROW", first_row)
        sweep = KNN | {"features.kind": function, "features.count": [1, 3]}
        results = jaxface.run(sweep, ARRAYS, out="out", report=False)
        for setting, count in enumerate([1, 3]):
            check_neighbours(results.isel(setting=setting), lambda image, count=count: function(image, count))


def test_a_features_function_may_be_an_object_that_holds_arrays():
    @dataclass
    class Weighted:
        weights: np.ndarray

        def __call__(self, image):
            return image @ self.weights

    function = Weighted(np.float32([1, -2, 0, 3, 1, 0]))
    check_neighbours(jaxface.run(KNN | {"features.kind": function}, ARRAYS).isel(setting=0), function)


def test_numpy_features_are_kept_on_disk(monkeypatch, tmp_path, capsys):
    def noisy(image):
        if np.array_equal(image, IMAGES[0]):
            print("described")
        return np.sort(image, axis=1)

    monkeypatch.setenv("JAXFACE_CACHE", str(tmp_path))
    for expected in (1, 0):
        results = jaxface.run(KNN | {"features.kind": noisy}, ARRAYS)
        assert capsys.readouterr().out.count("described") == expected
        check_neighbours(results.isel(setting=0), np.sort)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image: None, "returned nothing"),
        (lambda image: np.unique(image), "the same shape for all"),
        (lambda image: image[:, :, 0], r"one image of shape \(8, 6\).*IndexError"),
        (lambda image: image * np.nan, "NaN"),
    ],
)
def test_a_features_function_that_cannot_work_says_why(function, message):
    with pytest.raises(InputError, match=message):
        jaxface.run(KNN | {"features.kind": function}, ARRAYS)
