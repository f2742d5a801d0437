"""Sweeps whose results are frozen in `fixtures/frozen.json`. Running this file freezes them again.

Do that only for a change that is meant to alter results, and say so in the changelog.
"""

import json

from support import FIXTURES, SMALL, blobs

import jaxface

NUMBERS = ("test_mse", "train_mse", "test_accuracy", "epochs", "inner_mse")
HOLD_OUT = {"test_subjects": ["p01", "p02"]}
SWEEPS = {
    "nested widths": {
        "split.folds": 3,
        "model.hidden": [3, 5],
        "train": {"learning_rate": [0.3, 1], "epochs": 40},
    },
    "early stopping in batches": {
        "split": {"folds": 2, "validation": 0.3},
        "model": {"activation": "tanh", "init": "glorot"},
        "train": {"optimizer": "adam", "learning_rate": 0.02, "batch_size": 8, "epochs": 30, "schedule": "cosine"},
    },
    "subspaces": {
        "split.folds": 3,
        "projection": {"kind": ["pca", "slpp"], "dims": [2, 5], "neighbors": 5},
        "model": {"kind": "knn", "neighbors": [1, 3]},
    },
    "centred hog": {
        "image": SMALL | {"lighting": "local"},
        "split": HOLD_OUT,
        "augment": {"copies": 2, "mirror": True, "rotate": 5},
        "features": {"kind": "hog", "cell": 4, "center": "person"},
        "model.kind": "linear",
        "train.epochs": 10,
    },
    "convnet": {
        "image": SMALL,
        "split": HOLD_OUT,
        "model": {"kind": "convnet", "channels": [[4, 6]]},
        "train.epochs": 2,
    },
}


def numbers(name):
    sweep = SWEEPS[name]
    faces = jaxface.load("demo").take(range(0, 240, 2)) if "image" in sweep else blobs()
    results = jaxface.run({"seeds": [0, 7]} | sweep, faces)
    return {key: results[key].fillna(-1).values.round(6).ravel().tolist() for key in NUMBERS if key in results}


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(numbers(name))}" for name in SWEEPS]
    (FIXTURES / "frozen.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
