"""The few small arrays behind the report's pictures of preprocessing, taken from the first fold."""

from collections.abc import Sequence

import numpy as np

from jaxface.interfaces.examples import Examples, FoldData
from jaxface.interfaces.source import Fold
from jaxface.interfaces.transform import State, Transform
from jaxface.transforms import methods
from jaxface.transforms.lighting import Lighting
from jaxface.transforms.neighbors import distance_chunks
from jaxface.transforms.projection import Projection
from jaxface.transforms.scaling import Centring, Scaling
from jaxface.transforms.targets import TargetScaling

_BASIS_VECTORS = 6
_REBUILT_FACES = 6
_MOST_POINTS = 1500
_BINS = 30


def has_artifacts(steps: Sequence[Transform]) -> bool:
    return any("windows" in step.saved or "basis" in step.saved for step in steps)


def keeps_pixels(steps: Sequence[Transform]) -> bool:
    """Whether weights on the steps' results can be drawn as an image."""
    return all(isinstance(step, Lighting | Centring | Scaling | TargetScaling | Projection) for step in steps)


def of_preprocessing(
    steps: Sequence[Transform], data: FoldData, pixels: np.ndarray, fold: Fold, shows_faces: bool
) -> dict[str, np.ndarray]:
    learnt = {name: array for state in data.states for name, array in state.items()}
    is_image = pixels.ndim == 3 and keeps_pixels(steps)
    found: dict[str, np.ndarray] = {}
    if "windows" in learnt:
        found |= {"windows": learnt["windows"], "mean_face": pixels[fold.train].mean(axis=(0, *range(3, pixels.ndim)))}
    if "basis" in learnt:
        if data.parts.train.y.ndim == 1:  # these pictures are of classes
            found |= _geometry(_sample(data.parts.reported), _sample(data.parts.test))
        if is_image:
            found["basis"] = learnt["basis"][:, :_BASIS_VECTORS].T.reshape(-1, *pixels.shape[1:])
    if shows_faces and is_image:
        face = pixels[fold.test[:1]]
        found["scaled_face"] = Scaling().apply(learnt, face)[0]
        if isinstance(steps[-1], Projection) and steps[-1].method is methods.pca:
            found |= _rebuilt(face, found["scaled_face"].ravel(), learnt)
    return found


def _rebuilt(face: np.ndarray, scaled: np.ndarray, learnt: State) -> dict[str, np.ndarray]:
    """A face, and the same from fewer and fewer principal components."""
    basis = learnt["basis"]
    counts = np.unique(np.geomspace(1, basis.shape[1], _REBUILT_FACES).round().astype(int))[::-1]
    terms = (scaled - learnt["mean"]) @ basis * basis
    rebuilt = np.stack([learnt["mean"] + terms[:, :count].sum(axis=1) for count in counts])
    unscaled = rebuilt / np.where(learnt["factor"], learnt["factor"], np.inf) + learnt["shift"]
    return {"rebuilt_face": np.vstack([face, unscaled.reshape(-1, *face.shape[1:])]), "rebuilt_counts": counts}


def _sample(part: Examples) -> Examples:
    step = 1 + len(part.x) // _MOST_POINTS
    return Examples(part.x[::step], part.y[::step])


def _geometry(train: Examples, test: Examples) -> dict[str, np.ndarray]:
    """Points as (x, y, class, held out), and histograms of distances from held-out to training images."""
    points = []
    for is_held_out, part in enumerate((train, test)):
        plane = np.pad(part.x, ((0, 0), (0, 1)))[:, :2]
        points.append(np.c_[plane, part.y, np.full(len(plane), is_held_out)])
    distances = np.sqrt(np.vstack([chunk for _, chunk in distance_chunks(test.x, train.x)]).clip(0))
    edges = np.histogram_bin_edges(distances, _BINS)
    same_class = test.y[:, None] == train.y
    shares = [np.histogram(distances[pairs], edges)[0] / max(pairs.sum(), 1) for pairs in (same_class, ~same_class)]
    return {"embedding": np.vstack(points), "distances": np.stack([(edges[1:] + edges[:-1]) / 2, *shares])}
