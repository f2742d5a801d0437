"""Ridge and the SVM against scikit-learn, through whole sweeps and through their exported arrays."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils.class_weight import compute_sample_weight

import jaxface
from jaxface.estimators import ridge
from jaxface.estimators.svm import SVM
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.task import Task

WHO = np.arange(90) // 9
TEST = WHO < 3


def data(features, classes=4):
    """Uneven classes that overlap, and features of unlike scale and offset."""
    rng = np.random.default_rng(features)
    shares = np.arange(classes, 2 * classes)
    labels = rng.choice(classes, 90, p=shares / shares.sum())
    x = rng.normal(size=(90, features)) + 1.5 * rng.normal(size=(classes, features))[labels] / features**0.5
    values = x[:, :2] * [30, 2] + [100, 0] + rng.normal(size=(90, 2))
    return np.float32(x * rng.uniform(0.5, 2, features) + 3 * rng.normal(size=features)), labels, values


def run(x, model, **columns):
    sweep = {"features.scaling": "none", "split": {"test_subjects": [0, 1, 2], "select": "none"}, "model": model}
    if "label" not in columns:
        sweep["data"] = {"task": "regression", "label": list(columns)}
    arrays = {"features": x, "subject": WHO, **columns}
    results = jaxface.run(sweep, arrays)
    # The same model, exported from the training rows alone.
    known = {name: values[~TEST] for name, values in arrays.items()}
    jaxface.export(
        jaxface.run(sweep | {"split": {"folds": 2, "select": "none"}}, known), "m.npz", setting=0, data=known
    )
    return results["ensemble_scores"].values[:, 0, TEST], jaxface.predict("m.npz", x[TEST])


@pytest.mark.parametrize("features", [7, 200], ids=["primal", "dual"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_linear_ridge_of_classes(features, class_weight):
    x, labels, _ = data(features)
    scores, exported = run(x, {"kind": "ridge", "penalty": [3, 90], "class_weight": class_weight}, label=labels)
    for found, alpha in zip(scores, (3, 90), strict=True):
        oracle = RidgeClassifier(alpha, class_weight=class_weight).fit(np.float64(x[~TEST]), labels[~TEST])
        np.testing.assert_allclose(2 * found - 1, oracle.decision_function(x[TEST]), atol=1e-5)
    np.testing.assert_allclose(exported.filter(like="score_"), scores[0], atol=1e-5)


@pytest.mark.parametrize("gamma", [0.01, "scale"])
def test_rbf_ridge_of_classes(gamma):
    x, labels, _ = data(20)
    model = {"kind": "ridge", "kernel": "rbf", "gamma": gamma, "penalty": 0.3, "class_weight": "balanced"}
    scores, exported = run(x, model, label=labels)
    oracle = KernelRidge(0.3, kernel="rbf", gamma=1 / 20 / x[~TEST].var() if gamma == "scale" else gamma)
    oracle.fit(x[~TEST], np.eye(4)[labels[~TEST]], compute_sample_weight("balanced", labels[~TEST]))
    for found in (scores[0], exported.filter(like="score_")):
        np.testing.assert_allclose(found, oracle.predict(x[TEST]), atol=1e-4)


@pytest.mark.parametrize(
    ("features", "model", "oracle"),
    [
        (7, {"kind": "ridge", "penalty": 5}, Ridge(5)),
        (200, {"kind": "ridge", "penalty": 5}, Ridge(5)),
        (7, {"kind": "ridge", "kernel": "rbf", "gamma": 0.02}, KernelRidge(1, kernel="rbf", gamma=0.02)),
        (7, {"kind": "svm", "C": 30, "epsilon": 0.5}, MultiOutputRegressor(svm.SVR(C=30, epsilon=0.5))),
        (7, {"kind": "svm", "kernel": "linear"}, MultiOutputRegressor(svm.SVR(kernel="linear"))),
    ],
)
def test_regression(features, model, oracle):
    x, _, values = data(features)
    scores, exported = run(x, model, pan=values[:, 0], tilt=values[:, 1])
    expected = oracle.fit(np.float64(x[~TEST]), values[~TEST]).predict(np.float64(x[TEST]))
    for found in (scores[0], exported[["pan", "tilt"]]):
        np.testing.assert_allclose(found, expected, atol=0.01)  # libsvm stops within 0.001 of the optimum


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("keys", [{"kernel": "linear"}, {}, {"gamma": 0.1, "class_weight": "balanced"}], ids=str)
def test_svm_of_classes(classes, keys):
    x, labels, _ = data(12, classes)
    scores, exported = run(x, {"kind": "svm", "C": [10, 0.5], **keys}, label=labels)
    for found, penalty in zip(scores, (10, 0.5), strict=True):
        oracle = svm.SVC(C=penalty, **keys).fit(x[~TEST], labels[~TEST])
        np.testing.assert_array_equal(found.argmax(axis=1), oracle.predict(x[TEST]))
    np.testing.assert_allclose(exported.filter(like="score_"), scores[0], atol=1e-4)


def test_an_svm_never_gives_a_class_that_it_did_not_see():
    x, labels, _ = data(12)
    seen, task = labels != 1, Task(tuple("abcd"))
    scores = SVM().predict(SVM().fit(Examples(x[seen], labels[seen]), task, 0), x, task)
    np.testing.assert_array_equal(scores.argmax(axis=1), svm.SVC().fit(x[seen], labels[seen]).predict(x))


@pytest.mark.parametrize("features", [7, 200], ids=["primal", "dual"])
def test_medians_are_those_of_a_ridge_for_each_threshold(features):
    x, _, values = data(features)
    steps = np.c_[np.digitize(values[:, 0], [60, 120, 180]) * 15, np.digitize(values[:, 1], [0]) ** 2 - 7]
    scores, exported = run(x, {"kind": "ridge", "penalty": 5, "estimate": "median"}, pan=steps[:, 0], tilt=steps[:, 1])
    for column, name in enumerate(["pan", "tilt"]):
        known = steps[~TEST, column]
        levels = np.unique(known)
        passed = sum(Ridge(5).fit(x[~TEST], known > level).predict(x[TEST]) > 0.5 for level in levels[:-1])
        np.testing.assert_array_equal(scores[0, :, column], levels[passed])
        np.testing.assert_array_equal(exported[name], levels[passed])


def test_the_median_of_continuous_values_passes_over_outliers():
    rng = np.random.default_rng(0)
    group = np.arange(2000) % 2
    values = 10 * group + rng.normal(size=2000) + 1000 * (rng.random(2000) < 0.1)
    x, task = np.float32(group[:, None]), Task(("age",), is_regression=True)
    model = ridge.Ridge(estimate="median")
    found = model.predict(model.fit(Examples(x, values[:, None]), task, 0), x[:2], task)
    np.testing.assert_allclose(found[:, 0], [np.median(values[group == g]) for g in (0, 1)], atol=0.1)


def test_an_optional_variant_leaves_out_what_the_data_rules_out(monkeypatch):
    x, labels, _ = data(7)
    monkeypatch.setattr("jaxface.config.suit._MOST_KERNEL_ROWS", 89)
    variant = {"name": "r", "model": {"kind": "ridge", "kernel": ["linear", "rbf"], "estimate": ["mean", "median"]}}
    arrays = {"features": x, "label": labels, "subject": WHO}
    results = jaxface.run({"variant": [variant | {"optional": True}]}, arrays)
    assert results.sizes["setting"] == 1
    assert "RBF kernel of more than 89 rows" in results.attrs["findings"]
    with pytest.raises(jaxface.InputError, match="no setting uses it"):
        jaxface.run({"variant": [variant]}, arrays)
