"""Artifacts are small arrays of uneven shape that only some settings have, such as weights or embeddings.

Those of one kind are stacked, with NaN as padding, and `<kind>_of` holds their settings' numbers.
"""

from typing import Any

import numpy as np
import xarray as xr

_BEST_ONLY = ("first_weights", "output_weights")


def pack(
    found: dict[str, dict[int, np.ndarray]], distinct: np.ndarray, variants: list[str], scores: np.ndarray
) -> dict[str, Any]:
    """Variables for artifacts by kind and distinct setting. Weights are kept for each variant's best only."""
    variables: dict[str, Any] = {}
    weighted = np.flatnonzero(np.isin(distinct, list(found.get(_BEST_ONLY[0], ()))))
    best = {variants[row]: row for row in sorted(weighted.tolist(), key=lambda row: (scores[row], -row))}
    for kind, arrays in sorted(found.items()):
        rows = sorted(best.values()) if kind in _BEST_ONLY else np.flatnonzero(np.isin(distinct, list(arrays))).tolist()
        if not (rows := [row for row in rows if distinct[row] in arrays]):
            continue
        chosen = [arrays[distinct[row]] for row in rows]
        stack = np.full((len(rows), *np.max([array.shape for array in chosen], axis=0)), np.nan, np.float32)
        for slot, array in zip(stack, chosen, strict=True):
            slot[tuple(map(slice, array.shape))] = array
        variables[kind] = (f"{kind}_setting", *(f"{kind}_{axis}" for axis in range(stack.ndim - 1))), stack
        variables[f"{kind}_of"] = f"{kind}_setting", np.array(rows)
    return variables


def unpack(results: xr.Dataset, kind: str) -> dict[int, np.ndarray]:
    """The artifacts of one kind, by the position of their setting, since the results may be a selection."""
    if kind not in results:
        return {}
    position = {setting: i for i, setting in enumerate(results["setting"].values.tolist())}
    stack = zip(results[f"{kind}_of"].values.tolist(), results[kind].values, strict=True)
    return {
        position[row]: array[tuple(slice(axis.max() + 1) for axis in np.nonzero(~np.isnan(array)))]
        for row, array in stack
        if row in position
    }
