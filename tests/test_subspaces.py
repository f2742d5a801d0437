import json
import tracemalloc

import jax
import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold._locally_linear import barycenter_weights
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import FIXTURES, blobs, from_arrays

import jaxface
from jaxface import InputError, fit_projection
from jaxface.transforms import projection
from jaxface.transforms.methods import METHODS

# Bases from Deng Cai's MATLAB code, run in Octave 7.3.
CASES = [
    (data["x"], data["labels"], case)
    for data in json.loads((FIXTURES / "subspace.json").read_text())
    for case in data["cases"]
]
KINDS = list(METHODS)
FACES = blobs(features=9)
X, LABELS = np.float64(FACES.store), np.array(FACES.column("label"))


def same_columns(a, b):
    np.testing.assert_allclose(abs((a * b).sum(axis=0)) / np.linalg.norm(b, axis=0), 1, atol=1e-8)


@pytest.mark.parametrize(("x", "labels", "case"), CASES, ids=[case["options"]["kind"] for *_, case in CASES])
def test_bases_equal_deng_cais(x, labels, case):
    fitted = fit_projection(x, labels, **case["options"])
    np.testing.assert_allclose(fitted.basis, case["basis"], atol=1e-5)
    assert fitted.basis.dtype == np.float64 and not jax.config.jax_enable_x64


def test_pca_and_lda_equal_scikit_learns():
    same_columns(fit_projection(X, kind="pca", dims=4).basis, PCA(4).fit(X).components_.T)
    same_columns(fit_projection(X, LABELS, "lda").basis, LinearDiscriminantAnalysis().fit(X, LABELS).scalings_)


@pytest.mark.parametrize("kind", ["onpp", "sonpp"])
def test_onpp_is_built_on_scikit_learns_lle_weights(kind):
    residuals = []
    for i, order in enumerate(cdist(X, X).argsort(axis=1)[:, 1:]):
        neighbors = order[:5] if kind == "onpp" else order[LABELS[order] == LABELS[i]]
        residuals.append(X[i] - barycenter_weights(X[i : i + 1], X, neighbors[None])[0] @ X[neighbors])
    expected = np.linalg.eigh(np.transpose(residuals) @ residuals)[1][:, :4]
    same_columns(fit_projection(X, LABELS, kind, dims=4, pre_pca=9).basis, expected)


def test_a_radius_graph_equals_the_dense_formula():
    centred, weights = X - X.mean(axis=0), (cdist(X, X) < 7) - np.eye(len(X))
    degree = np.diag(weights.sum(axis=1))
    values, vectors = np.linalg.eig(
        np.linalg.solve(centred.T @ degree @ centred, centred.T @ (degree - weights) @ centred)
    )
    assert (
        subspace_angles(
            fit_projection(X, kind="lpp", dims=3, radius=7).basis, vectors[:, values.argsort()[:3]].real
        ).max()
        < 1e-7
    )


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_data_gives_a_finite_basis(kind):
    copies = np.repeat(X[:8], 7, axis=0), np.repeat(LABELS[:8], 7)
    lone_class = X, np.r_[["alone"], LABELS[1:]]
    islands = X + 1e3 * (np.arange(len(X)) % 2)[:, None], LABELS
    for x, labels in (copies, lone_class, islands):
        basis = fit_projection(x, labels, kind, dims=500).basis
        assert 1 <= basis.shape[1] <= 9
        np.testing.assert_allclose(np.linalg.norm(basis, axis=0), 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "lpp", "radius": 1e-9}, "no edges"),
        ({"kind": "lda", "labels": None}, "one label for each"),
        ({"kind": "pca", "alpha": 0.5}, "does not use alpha"),
        ({"kind": "pca", "x": np.ones((75, 3))}, "all alike"),
    ],
)
def test_what_cannot_be_fitted_says_why(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_projection(**({"x": X, "labels": LABELS} | arguments))


@pytest.mark.parametrize("kind", KINDS)
def test_no_pixels_by_pixels_matrix_is_built(kind):
    x = np.random.default_rng(0).normal(size=(30, 5000))
    fit_projection(x[:, :40], np.arange(30) % 3, kind)
    tracemalloc.start()
    fit_projection(x, np.arange(30) % 3, kind)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


def test_a_sweep_over_dims_equals_scikit_learn_and_fits_once_for_each_fold(monkeypatch):
    fits, principal = [], projection.principal
    monkeypatch.setattr(projection, "principal", lambda *arguments: fits.append(1) or principal(*arguments))
    sweep = {
        "split": {"select": "none"},
        "projection": {"kind": ["pca", "lda"], "dims": [2, 5]},
        "model": {"kind": "knn", "neighbors": [1, 4]},
    }
    results = jaxface.run(sweep, FACES)
    assert len(fits) == 5
    assert (jaxface.tables.summary(results)["n"] == 1).all() and len(jaxface.tables.runs(results)) == 40
    for setting, fold in np.ndindex(4, 5):
        run = results.sel(setting=setting, fold=fold, seed=0)
        train, test = run["role"].values == "train", run["role"].values == "test"
        peer = make_pipeline(
            StandardScaler(), PCA(run["projection.dims"].item()), KNeighborsClassifier(run["model.neighbors"].item())
        )
        np.testing.assert_array_equal(
            run["prediction"][test], peer.fit(X[train], LABELS[train]).predict(X[test]).astype(int)
        )
        assert run["train_accuracy"] == pytest.approx(peer.score(X[train], LABELS[train]))


def test_chi2_neighbours_equal_scikit_learns():
    x = np.float32(np.random.default_rng(0).poisson(0.7, (len(X), 40)) * np.random.default_rng(1).random((len(X), 40)))
    results = jaxface.run(
        {"split.test_fraction": 0.4, "model": {"kind": "knn", "distance": "chi2", "neighbors": 3}},
        from_arrays(x, label=LABELS),
    )
    test = results["role"].values[0] == "test"
    peer = KNeighborsClassifier(
        3, metric=lambda a, b: ((a - b) ** 2 / np.maximum(a + b, 1e-12)).sum(), algorithm="brute"
    )
    np.testing.assert_array_equal(
        results["prediction"][0, 0, 0, test], peer.fit(x[~test], LABELS[~test]).predict(x[test]).astype(int)
    )
