"""The few small arrays behind the report's pictures, taken from the first fold."""

import numpy as np

from jaxface.data.cohort import Cohort
from jaxface.data.splits import Fold
from jaxface.engine.jobs import Display, Outcome
from jaxface.features.front import Fitted
from jaxface.features.neighbors import distance_chunks
from jaxface.features.pipeline import Inputs
from jaxface.spec.schema import Setting

_UNITS, _VECTORS, _POINTS, _BINS = 16, 6, 1500, 30


def of_weights(weights: list[np.ndarray], setting: Setting, fitted: Fitted, shape: tuple[int, ...]) -> Outcome:
    """The first layer's units as images, and the output layer if it reads them directly."""
    units = min((setting.model.hidden or (len(weights[0]),))[0], _UNITS)
    first = weights[0][:units]
    if not all(np.isfinite(layer).all() for layer in weights):
        return {}
    if fitted.subspace is not None:
        first = first @ fitted.subspace.basis[:, : first.shape[1]].T
    output = {"output_weights": weights[1][:, :units]} if len(weights) == 2 else {}
    return {"first_weights": first.reshape(units, *shape), **output}


def of_front(job: Display, inputs: Inputs, cohort: Cohort, fold: Fold) -> Outcome:
    pixels, (windows, scaler, subspace) = cohort.pixels[job.front.image.view], inputs.fitted
    shape = pixels.shape[1:] if job.front.features.kind == "pixels" and pixels.ndim == 3 else None
    found: Outcome = {}
    if windows is not None:
        found |= {"windows": windows, "mean_face": pixels[fold.train].mean(axis=0)}
    if subspace is not None:
        found |= _geometry(inputs, len(fold.train))
        found |= {"basis": subspace.basis[:, :_VECTORS].T.reshape(-1, *shape)} if shape else {}
    if job.faces and shape:
        face = scaler(pixels[fold.test[0]].ravel())
        found["scaled_face"] = face.reshape(shape)
        if subspace is not None and job.front.projection.kind == "pca":
            counts = np.unique(np.geomspace(1, subspace.basis.shape[1], 6).round().astype(int))[::-1]
            steps = subspace.transform(face) * subspace.basis
            rebuilt = np.stack([subspace.mean + steps[:, :count].sum(axis=1) for count in counts])
            unscaled = rebuilt / np.where(scaler.factor, scaler.factor, np.inf) + scaler.shift
            found |= {
                "rebuilt_face": np.vstack([pixels[fold.test[:1]], unscaled.reshape(-1, *shape)]),
                "rebuilt_counts": counts,
            }
    return found


def _geometry(inputs: Inputs, originals: int) -> Outcome:
    """Points as (x, y, class, held out), and histograms of distances from held-out to training images."""
    train, test = (
        [a[: size : 1 + size // _POINTS] for a in part]
        for part, size in ((inputs.train, originals), (inputs.test, len(inputs.test.x)))
    )
    points = [
        np.c_[np.pad(x, ((0, 0), (0, 1)))[:, :2], labels, np.full(len(x), held)]
        for held, (x, labels) in enumerate((train, test))
    ]
    distances = np.sqrt(np.vstack([chunk for _, chunk in distance_chunks(test[0], train[0])]).clip(0))
    edges, same = np.histogram_bin_edges(distances, _BINS), test[1][:, None] == train[1]
    shares = [np.histogram(distances[kind], edges)[0] / max(kind.sum(), 1) for kind in (same, ~same)]
    return {"embedding": np.vstack(points), "distances": np.stack([(edges[1:] + edges[:-1]) / 2, *shares])}
