"""Every kind of feature, projection, model and optimiser, with the keys it uses and their defaults.

A stage finds a kind's code by its name, so a new kind is a row here and one module or function there.
"""

from typing import Any

Keys = dict[str, Any]

# Each is a module in `jaxface.features.descriptors`.
FEATURES: dict[str, Keys] = {
    "pixels": {"scaling": "zscore"},
    "lbp": {"scaling": "none", "rows": 7, "columns": 6},
    "boosted-lbp": {
        "scaling": "none",
        "window_min": 10,
        "window_height": 20,
        "window_width": 25,
        "window_step": 5,
        "stride": 4,
        "rounds": 15,
    },
    "hog": {"scaling": "none", "cell": 6, "orientations": 9},
    "gabor": {"scaling": "zscore", "cell": 6, "orientations": 8, "scales": 3},
}

# Each is a function in `jaxface.features.methods`. A `dims` or `pre_pca` of None follows the data.
_REDUCED: Keys = {"dims": None, "pre_pca": None}
_GRAPH: Keys = _REDUCED | {"neighbors": 5, "radius": None}
PROJECTIONS: dict[str, Keys] = {
    "none": {},
    "pca": {"dims": None},
    "lda": _REDUCED,
    "lpp": _GRAPH | {"weights": "binary"},
    "slpp": _GRAPH | {"weights": "binary"},
    "olpp": _GRAPH | {"weights": "binary", "supervised": True},
    "onpp": _REDUCED | {"neighbors": 5},
    "sonpp": _REDUCED,
    "lsda": _GRAPH | {"alpha": 0.1},
}

# Each is a module in `jaxface.models`. Dotted keys are the training defaults that suit the kind.
MODELS: dict[str, Keys] = {
    "mlp": {"hidden": (5,), "activation": "logistic", "init": "zero-hidden"},
    "linear": {"init": "glorot", "train.optimizer": "gdx"},
    "knn": {"neighbors": 1, "distance": "euclidean"},
    "convnet": {
        "channels": (16, 32, 64),
        "head": "flatten",
        "activation": "relu",
        "init": "glorot",
        "train.optimizer": "adam",
        "train.loss": "cross-entropy",
        "train.batch_size": 32,
        "train.epochs": 30,
    },
}

# Each is a function in `jaxface.training.optimizers`.
OPTIMIZERS: dict[str, Keys] = {
    "gdm": {"learning_rate": 0.3, "momentum": 0.6, "schedule": "constant"},
    "gdx": {"learning_rate": 0.01, "momentum": 0.9},
    "rprop": {},
    "sgd": {"learning_rate": 0.1, "momentum": 0.6, "schedule": "constant", "nesterov": False},
    "adam": {"learning_rate": 1e-3, "schedule": "constant"},
}

# The Gram form is exact where updates are sums of past gradients and weights, and the first layer is dense.
LINEAR_OPTIMIZERS = {"gdm", "gdx", "sgd"}
DENSE_MODELS = {"mlp", "linear"}
