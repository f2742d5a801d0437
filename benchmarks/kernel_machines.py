"""Nested selection in five folds of people, on 980 rows of 1,764 random features, warm. Ridge needs `himalaya`."""

from functools import partial

import numpy as np
from common import agreement, main, quietly, race, row, seconds, table
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import jaxface

CLASSES = 7
PENALTIES = np.logspace(0, 6, 13).tolist()
SVM_GRID = {"C": [0.3, 1, 3, 10, 30], "gamma": [1e-4, 2e-4, 5e-4, 1e-3]}


def grid_search(model, grid):
    def fit_and_predict(train, labels, inner_folds, test):
        return GridSearchCV(model, grid, cv=inner_folds, n_jobs=2).fit(train, labels).predict(test)

    return fit_and_predict


def himalaya(train, labels, inner_folds, test):
    from himalaya.kernel_ridge import KernelRidgeCV

    def accuracy(truth, scores):
        is_right = scores.argmax(axis=-1) == truth.argmax(axis=-1)
        return np.repeat(is_right.mean(axis=-1)[..., None], CLASSES, axis=-1)

    options = {"local_alpha": False, "score_func": accuracy}
    model = KernelRidgeCV(PENALTIES, cv=inner_folds, fit_intercept=True, solver_params=options)
    return model.fit(train, np.eye(CLASSES, dtype=np.float32)[labels]).predict(test).argmax(axis=1)


def nested(fit_and_predict, x, labels, fold_of):
    """The peer on jaxface's folds. It scales once for each outer fold, where jaxface does so for each inner one too."""
    predicted = np.empty_like(labels)
    for fold in np.unique(fold_of):
        is_test = fold_of == fold
        others = fold_of[~is_test]
        inner_folds = [(np.flatnonzero(others != i), np.flatnonzero(others == i)) for i in np.unique(others)]
        scaler = StandardScaler().fit(x[~is_test])
        train, test = scaler.transform(x[~is_test]), scaler.transform(x[is_test])
        predicted[is_test] = fit_and_predict(train, labels[~is_test], inner_folds, test)
    return predicted


def compare(title, keys, peers):
    rng = np.random.default_rng(0)
    labels = np.arange(980) % CLASSES
    x = np.float32(rng.normal(size=(980, 1764)) + 0.1 * rng.normal(size=(CLASSES, 1764))[labels])
    faces = jaxface.load({"features": x, "label": labels, "subject": np.arange(980) // 14})
    ours = partial(jaxface.run, {"model": keys}, faces)
    results = quietly(ours)
    fold_of = (results["role"] == "test").argmax("fold").values
    chosen = np.array(jaxface.tables.headline(results)["chosen"][0].split(), int)
    predicted = results["prediction"].isel(seed=0).values[chosen[fold_of], fold_of, np.arange(980)]
    mine = race({"ours": ours}, 3)["ours"]

    table(title, "jaxface s", "peer s", "times faster", "same predictions")
    for name, fit_and_predict in peers.items():
        nested(fit_and_predict, x[:100], labels[:100], np.arange(100) % 3)  # imports, and starts the workers
        found = []
        peer = seconds(lambda fit=fit_and_predict, found=found: found.append(nested(fit, x, labels, fold_of)))
        row(name, mine, peer, peer / mine, agreement(predicted, found[0]))


def ridge():
    peers = {"GridSearchCV": grid_search(RidgeClassifier(), {"alpha": PENALTIES}), "himalaya": himalaya}
    compare("ridge, 13 penalties", {"kind": "ridge", "penalty": PENALTIES}, peers)


def svm():
    compare("RBF SVM, 20 settings", {"kind": "svm", **SVM_GRID}, {"GridSearchCV": grid_search(SVC(), SVM_GRID)})


if __name__ == "__main__":
    main(ridge, svm)
