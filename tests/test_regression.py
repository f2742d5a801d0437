"""Predicting values, held to scikit-learn and to least squares."""

from dataclasses import dataclass
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from support import offered

import jaxface
from jaxface import InputError, tables

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(48, 3)))
# The columns differ in scale and offset, so that a mix-up or a missed rescaling shows.
VALUES = {"pan": 30 * X[:, 0] + RNG.normal(size=48), "age": 40 + 4 * X[:, 1] - X[:, 2] + RNG.normal(size=48)}
PEOPLE = np.arange(48) // 8
IS_TEST = PEOPLE >= 4
DESCENT = {"train.optimizer": "sgd", "train.learning_rate": 0.2, "train.momentum": 0.5, "train.epochs": 120}


def faces():
    return jaxface.load({"features": X, "subject": PEOPLE, **VALUES})


def sweep(label, keys):
    shared = {"seeds": 1, "data.task": "regression", "data.label": label, "split.test_subjects": ["4", "5"]}
    return shared | {"features.scaling": "none"} | keys


def init(key, shape, outputs):
    return {"weights": jnp.zeros((*shape, outputs)), "bias": jnp.zeros((1, outputs))}


def apply(params, x):
    return x @ params["weights"] + params["bias"]


def squared_error(outputs, targets):
    return jnp.square(outputs - targets).mean(axis=1)


@dataclass(frozen=True)
class LeastSquares(jaxface.PureEstimator):
    def fit(self, train, task, seed):
        design = jnp.pad(train.x, ((0, 0), (0, 1)), constant_values=1)
        weighted = design * train.weights[:, None]
        return {"weights": jnp.linalg.inv(weighted.T @ design) @ weighted.T @ train.y}

    def predict(self, params, x, task):
        return x @ params["weights"][:-1] + params["weights"][-1:]


BOTH = ["pan", "age"]
NETWORK = jaxface.Network(init, apply)
MODELS = {
    "knn": (BOTH, {"model.kind": "knn", "model.neighbors": 3}, KNeighborsRegressor(3)),
    "knn, one column": (["age"], {"model.kind": "knn", "model.neighbors": 3}, KNeighborsRegressor(3)),
    "linear": (BOTH, {"model.kind": "linear", **DESCENT}, LinearRegression()),
    "network, one column": (["age"], {"model.kind": NETWORK, **DESCENT}, LinearRegression()),
    "own loss": (BOTH, {"model.kind": NETWORK, "train.loss": squared_error, **DESCENT}, LinearRegression()),
    "pure": (BOTH, {"model.kind": LeastSquares}, LinearRegression()),
}


def expected(oracle, label, train, test):
    return np.stack([oracle.fit(X[train], VALUES[name][train]).predict(X[test]) for name in label], axis=1)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_predicts_what_its_oracle_does_when_tested_and_when_exported(name):
    label, keys, oracle = MODELS[name]
    results = jaxface.run(sweep(label, keys), faces())
    given = tables.predictions(results).filter(like="predicted_")
    np.testing.assert_allclose(given, expected(oracle, label, ~IS_TEST, IS_TEST), atol=0.01)

    jaxface.export(results, "model.npz", data=faces())
    sweep_if_own = None if isinstance(keys["model.kind"], str) else sweep(label, keys)
    exported = jaxface.predict("model.npz", X[:5], sweep=sweep_if_own)
    assert list(exported) == ["image", *label]
    np.testing.assert_allclose(exported[label], expected(oracle, label, slice(None), slice(5)), atol=0.01)


@pytest.mark.parametrize(("model", "label"), [(Ridge(), BOTH), (Ridge(), ["pan"]), (SVR(), BOTH)])
def test_scikit_learn_regressors_fit_one_column_or_several(model, label):
    results = jaxface.run(sweep(label, {"model.kind": model}), faces())
    given = tables.predictions(results).filter(like="predicted_")
    np.testing.assert_allclose(given, expected(model, label, ~IS_TEST, IS_TEST), atol=1e-3)


def test_the_report_gives_each_column_and_the_baselines_in_the_columns_units():
    jaxface.run(sweep(BOTH, {"model.kind": "knn", "model.neighbors": 3, "metric": "rmse"}), faces(), out="out")
    truth = np.stack([VALUES[name][IS_TEST] for name in BOTH], axis=1)

    def rmse(oracle):
        return np.sqrt(np.square(expected(oracle, BOTH, ~IS_TEST, IS_TEST) - truth).mean(axis=0))

    ours = rmse(KNeighborsRegressor(3))
    np.testing.assert_allclose(pd.read_csv("out/targets.csv")["value"], ours, rtol=1e-5)
    np.testing.assert_allclose(pd.read_csv("out/headline.csv")["value"], ours.mean(), rtol=1e-5)
    baselines = [rmse(DummyRegressor()).mean(), rmse(KNeighborsRegressor(1)).mean()]
    np.testing.assert_allclose(pd.read_csv("out/baselines.csv")["value"], baselines, rtol=1e-5)
    assert f"has a root mean squared error of {ours.mean():#.3g}" in Path("out/report.md").read_text(encoding="utf-8")
    assert {path.stem for path in Path("out/figures").iterdir()} == {"headline", "predicted", "people"}


def test_an_mlp_and_a_convnet_read_a_value_from_images_and_a_diverged_variant_gets_a_page():
    level = np.linspace(30, 220, 48)[np.random.default_rng(2).permutation(48)]
    images = np.uint8(level[:, None, None] + np.random.default_rng(3).integers(-9, 10, (48, 4, 4)))
    images[:, 0], images[:, 1] = 0, 255  # a convnet standardises each image, so it needs levels to compare with
    variants = [
        {"name": "diverges", "train.learning_rate": 1e30},
        {"name": "mlp", "train.learning_rate": 0.02, "features.scaling": "zscore"},
        {"name": "convnet", "train.learning_rate": 0.02, "model.kind": "convnet", "model.channels": [[4]]},
    ]
    keys = {"train.optimizer": "adam", "train.batch_size": "full", "train.epochs": 150}
    data = jaxface.load({"images": images, "subject": PEOPLE, "level": level})
    results = jaxface.run(sweep("level", keys | {"variant": variants}), data, out="out")
    diverged, *errors = tables.headline(results)["value"]
    assert np.isnan(diverged)
    assert max(errors) < tables.baselines(results)["value"][0] / 4
    page = Path("out/report.md").read_text(encoding="utf-8")
    assert "has no mean absolute error, since some of its runs diverged" in page
    assert "+nan" not in page
    assert "figures/weights.png" in page


def test_mirroring_negates_only_the_columns_named():
    """Each test image is the mirror image of a training image, with a few pixels changed."""
    images = np.random.default_rng(1).integers(0, 256, (6, 8, 8), np.uint8)
    mirrored = images[:, :, ::-1].copy()
    mirrored[:, 0] = 0
    pan, tilt = np.arange(1, 13) * 5, np.arange(12) + 20
    data = jaxface.load({"images": np.r_[images, mirrored], "subject": [0] * 6 + [4, 5] * 3, "pan": pan, "tilt": tilt})
    keys = sweep(["pan", "tilt"], {"model.kind": "knn", "augment.mirror": True})
    with pytest.raises(InputError, match="what does mirroring do to pan") as question:
        jaxface.run(keys, data)
    assert offered(question)[1] == {"data.mirrored": {"pan": "negate", "tilt": "keep"}}
    table = tables.predictions(jaxface.run(keys | {"data.mirrored": {"Pan": "negate", "Tilt": "keep"}}, data))
    assert table["predicted_pan"].tolist() == (-pan[:6]).tolist()
    assert table["predicted_tilt"].tolist() == tilt[:6].tolist()


def test_hundreds_of_numbers_get_a_question_whose_answer_works():
    ages = np.arange(150) * 0.5
    data = jaxface.load({"features": np.c_[ages, ages], "age": ages, "subject": np.arange(150) % 5})
    with pytest.raises(InputError, match="age has 150 different numbers") as question:
        jaxface.run({"model.kind": "knn"}, data)
    assert offered(question)[0] == {"data.task": "regression"}
    results = jaxface.run({"model.kind": "knn"}, data, overrides=offered(question)[0])
    assert tables.headline(results)["value"].item() == pytest.approx(0.5)
