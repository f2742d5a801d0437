"""The subspace study at its own size: 1,280 synthetic images of 110×150 in 7 classes."""

import numpy as np
from common import main, quietly, race, row, seconds, synthetic, table, timed

import jaxface


def lbp():
    from skimage.feature import local_binary_pattern

    from jaxface.transforms.describe import Describe

    images = jaxface.load(synthetic(1280, 150, 110)).images()
    regions = 59 * (np.arange(146)[:, None] * 7 // 146 * 6 + np.arange(106) * 6 // 106)

    def theirs():
        codes = (local_binary_pattern(image, 8, 2, "nri_uniform")[2:-2, 2:-2].astype(int) for image in images)
        return np.stack([np.bincount((regions + code).ravel(), minlength=2478) for code in codes])

    def ours():
        return Describe(jaxface.lbp).apply({}, images)

    mine, peer = race({"ours": ours, "theirs": theirs}, 1).values()
    counts = theirs().reshape(-1, 42, 59)
    shares = counts / counts.sum(axis=2, keepdims=True)
    overlap = np.minimum(shares, ours().reshape(shares.shape)).sum(axis=2).mean()
    assert overlap > 0.99  # the two break ties in their own ways
    table("LBP histograms", "jaxface s", "scikit-image s", "times faster", "overlap")
    row("warm", mine, peer, peer / mine, f"{overlap:.1%}")


def grid_search():
    """PCA to 20 sizes, and then the nearest neighbour, on the same 10 folds of people."""
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    faces = jaxface.load(synthetic(1280, 75, 55))
    sizes = list(range(10, 210, 10))
    sweep = {"split": {"folds": 10, "select": "none"}, "features.scaling": "unit", "model.kind": "knn"}
    sweep["projection"] = {"kind": "pca", "dims": sizes}
    results = quietly(lambda: jaxface.run(sweep, faces))
    mine = seconds(lambda: jaxface.run(sweep, faces))

    x = np.float32(faces.images().reshape(1280, -1) / 255)
    folds = [(np.flatnonzero(role == "train"), np.flatnonzero(role == "test")) for role in results["role"].values]
    pipeline = make_pipeline(PCA(), KNeighborsClassifier(1))

    def search(sizes):
        grid = GridSearchCV(pipeline, {"pca__n_components": sizes}, cv=folds, n_jobs=2, refit=False)
        return grid.fit(x, results["label"].values).cv_results_["mean_test_score"]

    search([2])  # starts its workers
    peer, accuracies = timed(lambda: search(sizes))
    difference = abs(results["test_accuracy"].mean(["fold", "seed"]).values - accuracies).max()
    assert difference < 0.02  # scikit-learn's PCA is randomised
    table("20 sizes × 10 folds", "jaxface s", "GridSearchCV s", "times faster", "largest difference in accuracy")
    row("PCA", mine, peer, peer / mine, float(difference))


if __name__ == "__main__":
    main(lbp, grid_search)
