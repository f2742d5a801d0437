"""The subspace methods. Each maps centred rows, already reduced by PCA, to directions from best to worst.

The directions are the rows of an array, or are yielded where each costs much.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from jaxface.interfaces.keys import Count, Flag, Positive, Real
from jaxface.transforms.graphs import Neighborhood, directed_graph, graph, scatters

Array = np.ndarray
Weights = Literal["binary", "heat"]
# A face's nearest neighbours in its class are mostly the same person's, so a graph needs many to join people.
SUPERVISED_NEIGHBORS = 300
UNSUPERVISED_NEIGHBORS = 5
_RIDGE = 1e-3


def solve(a: Array, b: Array | None = None) -> Array:
    """The w with a·w = λ·b·w, by rising λ. Directions on which b vanishes are left out."""
    if b is None:
        return np.linalg.eigh(a)[1]
    whiten = _whitening(b)
    return whiten @ solve(whiten.T @ a @ whiten)


def _whitening(b: Array) -> Array:
    """Columns W with WᵀbW = I, which span the directions on which b does not vanish."""
    values, vectors = np.linalg.eigh(b)
    kept = values > values[-1] * 1e-12
    return vectors[:, kept] / np.sqrt(values[kept])


def pca(x: Array, labels: Array) -> Array:
    """The principal components themselves."""
    return np.eye(x.shape[1])


def lda(x: Array, labels: Array) -> Array:
    """The largest λ of S_B·w = λ(S_B + S_W)·w; there are c − 1 of them."""
    members = labels == np.unique(labels)[:, None]
    sums = members @ x
    return solve(-(sums.T / members.sum(axis=1)) @ sums, x.T @ x)[:, : len(members) - 1].T


def lpp(
    x: Array,
    labels: Array,
    neighbors: Count = UNSUPERVISED_NEIGHBORS,
    radius: Positive | None = None,
    weights: Weights = "binary",
) -> Array:
    """Locality preserving projections (He and Niyogi, 2003): the smallest λ of XᵀLX·w = λ·XᵀDX·w."""
    return solve(*scatters(x, graph(x, Neighborhood(neighbors, radius, weights)))).T


def slpp(
    x: Array,
    labels: Array,
    neighbors: Count = SUPERVISED_NEIGHBORS,
    radius: Positive | None = None,
    weights: Weights = "binary",
) -> Array:
    """`lpp` with neighbours from the sample's own class."""
    return solve(*scatters(x, graph(x, Neighborhood(neighbors, radius, weights), labels))).T


def olpp(
    x: Array,
    labels: Array,
    neighbors: Count | None = None,
    radius: Positive | None = None,
    weights: Weights = "binary",
    supervised: Flag = True,
) -> Iterator[Array]:
    """Orthogonal LPP (Cai et al., 2006): each column is the best that is orthogonal to the earlier ones."""
    neighbors = neighbors or (SUPERVISED_NEIGHBORS if supervised else UNSUPERVISED_NEIGHBORS)
    a, b = scatters(x, graph(x, Neighborhood(neighbors, radius, weights), labels if supervised else None))
    # Each column of `free` is a direction that is still allowed, and b is the identity among them.
    free = _whitening(b)
    while free.shape[1]:
        best = free @ solve(free.T @ a @ free)[:, 0]
        yield best / np.linalg.norm(best)
        free = free @ np.linalg.qr((best @ free)[:, None], mode="complete")[0][:, 1:]


def onpp(x: Array, labels: Array, neighbors: Count = UNSUPERVISED_NEIGHBORS) -> Array:
    """Orthogonal neighbourhood preserving projections (Kokiopoulou and Saad, 2007)."""
    residuals = x - rebuilding_weights(x, neighbors) @ x
    return solve(residuals.T @ residuals).T


def sonpp(x: Array, labels: Array) -> Array:
    """`onpp` with all the other members of the class as neighbours."""
    residuals = np.vstack([_class_residuals(x[labels == label]) for label in np.unique(labels)])
    return solve(residuals.T @ residuals).T


def lsda(
    x: Array,
    labels: Array,
    neighbors: Count = SUPERVISED_NEIGHBORS,
    radius: Positive | None = None,
    alpha: Annotated[Real, Field(ge=0, le=1)] = 0.1,
) -> Array:
    """Locality sensitive discriminant analysis (Cai et al., 2007)."""
    edges = graph(x, Neighborhood(neighbors, radius)).tocoo()
    same = labels[edges.row] == labels[edges.col]
    within, between = (sparse.csr_array((1.0 * kind, edges.coords), edges.shape) for kind in (same, ~same))
    laplacian, degree = scatters(x, within + sparse.eye_array(len(x)))
    return solve(-(alpha * scatters(x, between)[0] + (1 - alpha) * (degree - laplacian)), degree).T


def rebuilding_weights(x: Array, count: int) -> sparse.csr_array:
    """Row i rebuilds xᵢ from its nearest neighbours, with weights that sum to 1, as in LLE."""
    weights = directed_graph(x, Neighborhood(count))
    neighbors, rows = weights.indices.reshape(len(x), -1), weights.data.reshape(len(x), -1)
    size = max(1, 2**22 // (neighbors.shape[1] * max(x.shape[1], neighbors.shape[1])))
    for chunk in (slice(start, start + size) for start in range(0, len(x), size)):
        differences = x[neighbors[chunk]] - x[chunk, None]
        grams = differences @ differences.mT
        grams += _ridge(np.einsum("ikk->i", grams))[:, None, None] * np.eye(neighbors.shape[1])
        rows[chunk] = np.linalg.solve(grams, np.ones(neighbors.shape[1]))
    rows /= rows.sum(axis=1, keepdims=True)
    return weights


def _class_residuals(x: Array) -> Array:
    """What is left of each row when the others rebuild it, with one eigendecomposition for them all.

    With u the centred rows and S = UᵀU, the Gram matrix of row i's differences is a rank-one update
    of S, and Woodbury's identity gives row j the weight 1 + n·uⱼᵀ(S + εᵢ)⁻¹uᵢ, before scaling to sum 1.
    """
    n, centred = len(x), x - x.mean(axis=0)
    if n == 1:
        return centred
    values, vectors = np.linalg.eigh(centred.T @ centred)
    u = centred @ vectors
    solved = u / (values.clip(0) + _ridge(values.sum() + n * (u * u).sum(axis=1))[:, None])
    own = 1 + n * (u * solved).sum(axis=1, keepdims=True)
    return (u - (n * values * solved - own * u) / (n - own)) @ vectors.T


def _ridge(traces: Array) -> Array:
    return _RIDGE * np.where(traces > 0, traces, 1)


METHODS = {method.__name__: method for method in (pca, lda, lpp, slpp, olpp, onpp, sonpp, lsda)}  # type: ignore[attr-defined]
UNSUPERVISED = (pca, lpp, onpp)
