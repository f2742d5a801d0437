"""The parts of the sweep `best` against their peers, and the whole of it."""

import numpy as np
from common import cmu_archive, fresh_folder, main, process, race, row, seconds, shaded, table

import jaxface


def dinov2():
    """It needs `torch` and `transformers`."""
    import torch
    from transformers import AutoModel

    from jaxface.transforms.dinov2.features import Dinov2
    from jaxface.transforms.dinov2.weights import DEFAULT

    images = jaxface.load(cmu_archive()).images(112, 112)[:256]
    inputs = torch.tensor(np.float32(images / 255))[:, None].repeat(1, 3, 1, 1)
    table("256 images of 112×112", "jaxface s", "transformers s", "times faster")
    for layer in (6, 12):
        model = AutoModel.from_pretrained(DEFAULT, num_hidden_layers=layer)

        def theirs(model=model):
            with torch.inference_mode():
                return [model(batch).last_hidden_state for batch in inputs.split(16)]

        step = Dinov2(layer=(layer,))
        ours, peer = race({"ours": lambda step=step: step.apply({}, images), "theirs": theirs}, 2).values()
        row(f"{layer} layers", ours, peer, peer / ours)


def kernel_machines():
    """Nested selection in five folds of people, on 980 rows of 1,764 random features."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    rng = np.random.default_rng(0)
    labels, people = np.arange(980) % 7, np.arange(980) // 14
    x = np.float32(rng.normal(size=(980, 1764)) + 0.1 * rng.normal(size=(7, 1764))[labels])
    faces = jaxface.load({"features": x, "label": labels, "subject": people})
    penalties = np.logspace(0, 6, 13).tolist()
    svm_keys = {"C": [0.3, 3, 30], "gamma": [1e-4, 5e-4]}
    table("nested, 980 × 1,764", "jaxface s", "GridSearchCV s", "times faster")
    for title, keys, model, grid in (
        ("ridge, 13 penalties", {"kind": "ridge", "penalty": penalties}, RidgeClassifier(), {"alpha": penalties}),
        ("RBF SVM, 3 C × 2 gamma", {"kind": "svm", **svm_keys}, SVC(), svm_keys),
    ):
        search = make_pipeline(StandardScaler(), GridSearchCV(model, grid, cv=4, n_jobs=2))
        ours = min(seconds(lambda keys=keys: jaxface.run({"model": keys}, faces)) for _ in range(2))
        peer = seconds(lambda search=search: cross_val_score(search, x, labels, groups=people, cv=GroupKFold(5)))
        row(title, ours, peer, peer / ours)


def best():
    """Whole commands on CMU, each with an empty cache."""
    table("sweep", "s", "peak MB")
    for name in ("best", "pose-convnet", "best-pose", "leaderboard"):
        arguments = ["run", name, "--data", cmu_archive(), "--out", fresh_folder()]
        elapsed, memory, _ = process("-m", "jaxface", *arguments, cache=fresh_folder())
        row(name, elapsed, round(memory))


def distinct_faces(count):
    """An .npz of synthetic faces of 48×48, cropped so that a detector finds them all."""
    rng = np.random.default_rng(0)
    drawn = jaxface.load("demo").where({"pose": "straight", "eyes": "open"}).images(48, 48, "face", margin=0.1)
    rows = rng.integers(len(drawn), size=count)
    path = fresh_folder() / "faces.npz"
    np.savez(path, images=shaded(drawn[rows], rng), label=rows % 7, subject=np.arange(count) % 40)
    return path


def best_on_many_images():
    """The peak memory, with a fifth of the people held out. It stops at layers 1 and 2, which take as much."""
    keys = ["split.test_fraction=0.2", "data.mirrored=keep", "features.layer=[1,1,2]"]
    arguments = ["run", "best", "--data", distinct_faces(36_000), *(f"--set={key}" for key in keys)]
    elapsed, memory, _ = process("-m", "jaxface", *arguments, "--out", fresh_folder(), cache=fresh_folder())
    table("images", "s", "peak MB")
    row("36,000", elapsed, round(memory))


if __name__ == "__main__":
    main(dinov2, kernel_machines, best, best_on_many_images)
