"""The subspace study at its own size: 1,280 synthetic images of 110×150 in 7 classes."""

import numpy as np
from common import fresh_folder, main, process, race, row, seconds, synthetic, table

import jaxface


def lbp():
    from skimage.feature import local_binary_pattern

    from jaxface.transforms.describe import Describe

    images = jaxface.load(synthetic(1280, 150, 110)).images()
    regions = 59 * (np.arange(146)[:, None] * 7 // 146 * 6 + np.arange(106) * 6 // 106)

    def theirs():
        codes = (local_binary_pattern(image, 8, 2, "nri_uniform")[2:-2, 2:-2].astype(int) for image in images)
        return np.stack([np.bincount((regions + code).ravel(), minlength=2478) for code in codes])

    ours, peer = race({"ours": lambda: Describe(jaxface.lbp).apply({}, images), "theirs": theirs}, 3).values()
    table("LBP histograms", "jaxface s", "scikit-image s", "times faster")
    row("warm", ours, peer, peer / ours)


def grid_search():
    """PCA to 20 sizes, with and without LDA after it, then the nearest neighbour, on the same 10 folds of people."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    faces, sizes = jaxface.load(synthetic(1280, 75, 55)), list(range(10, 210, 10))
    x = np.float32(faces.images().reshape(1280, -1) / 255)
    base = {"split": {"folds": 10, "select": "none"}, "features.scaling": "unit", "model.kind": "knn"}
    pca = {"name": "pca", "projection": {"kind": "pca", "dims": sizes}}
    lda = {"name": "lda", "projection": {"kind": "lda", "pre_pca": sizes}}
    results = jaxface.run(base | {"variant": [lda]}, faces)
    folds = [(np.flatnonzero(role == "train"), np.flatnonzero(role == "test")) for role in results["role"].values]

    def search(*steps):
        pipeline = make_pipeline(PCA(), *steps, KNeighborsClassifier(1))
        grid = GridSearchCV(pipeline, {"pca__n_components": sizes}, cv=folds, n_jobs=2, refit=False)
        return seconds(lambda: grid.fit(x, results["label"].values))

    table("20 sizes × 10 folds", "jaxface s", "GridSearchCV s", "times faster")
    peer = 0
    for title, variants, steps in (
        ("LDA", [lda], [LinearDiscriminantAnalysis()]),
        ("LDA and PCA alone", [lda, pca], []),
    ):
        peer += search(*steps)
        ours = min(
            seconds(lambda variants=variants: jaxface.run(base | {"variant": variants}, faces)) for _ in range(2)
        )
        row(title, ours, peer, peer / ours)


def study():
    """The shipped protocol with 9,785 windows and 5 `dims`, as one command with its report."""
    table("8 methods × 3 representations × 10 folds", "s", "peak MB")
    for select in ("none", "nested"):
        keys = ["--set", "image.crop=none", "--set", f"split.select={select}"]
        elapsed, memory, _ = process(
            "-m", "jaxface", "run", "expressions-7", "--data", synthetic(1280, 150, 110), *keys, "--out", fresh_folder()
        )
        row(f'select = "{select}"', elapsed, round(memory))


if __name__ == "__main__":
    main(lbp, grid_search, study)
