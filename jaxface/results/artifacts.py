"""Artifacts are small arrays of uneven shape that only some settings have, such as weights or embeddings.

Those of one kind are stacked, with NaN as padding, and `<kind>_of` holds their settings' numbers.
"""

from typing import Any

import numpy as np
import xarray as xr

# Weights are large, so only each variant's best setting keeps them.
_BEST_ONLY = ("first_weights", "output_weights")


def pack(
    found: dict[str, dict[int, np.ndarray]], trials: np.ndarray, variants: list[str], scores: np.ndarray
) -> dict[str, Any]:
    """The Dataset's variables for the artifacts.

    Args:
        found: the artifacts, by kind and trial.
        trials, variants, scores: each setting's trial, variant and score. A higher score is better.
    """
    with_weights = _settings_among(found.get("first_weights", {}), trials)
    best = _best_of_each_variant(with_weights, variants, scores)
    variables: dict[str, Any] = {}
    for kind, by_trial in sorted(found.items()):
        settings = _settings_among(by_trial, trials)
        if kind in _BEST_ONLY:
            settings = [setting for setting in settings if setting in best]
        if not settings:
            continue
        stack = _padded_stack([by_trial[trials[setting]] for setting in settings])
        own_axes = [f"{kind}_{axis}" for axis in range(stack.ndim - 1)]
        variables[kind] = (f"{kind}_setting", *own_axes), stack
        variables[f"{kind}_of"] = f"{kind}_setting", np.array(settings)
    return variables


def unpack(results: xr.Dataset, kind: str) -> dict[int, np.ndarray]:
    """The artifacts of one kind, by the position of their setting, since the results may be a selection."""
    if kind not in results:
        return {}
    positions = {setting: position for position, setting in enumerate(results["setting"].values.tolist())}
    arrays = {}
    for setting, padded in zip(results[f"{kind}_of"].values.tolist(), results[kind].values, strict=True):
        if setting in positions:
            arrays[positions[setting]] = _without_padding(padded)
    return arrays


def _settings_among(by_trial: dict[int, np.ndarray], trials: np.ndarray) -> list[int]:
    return [setting for setting, trial in enumerate(trials.tolist()) if trial in by_trial]


def _best_of_each_variant(settings: list[int], variants: list[str], scores: np.ndarray) -> set[int]:
    """The earlier setting wins a tie."""
    best: dict[str, int] = {}
    for setting in settings:
        variant = variants[setting]
        if variant not in best or scores[setting] > scores[best[variant]]:
            best[variant] = setting
    return set(best.values())


def _padded_stack(arrays: list[np.ndarray]) -> np.ndarray:
    largest = np.max([array.shape for array in arrays], axis=0)
    stack = np.full((len(arrays), *largest), np.nan, np.float32)
    for slot, array in zip(stack, arrays, strict=True):
        corner = tuple(slice(size) for size in array.shape)
        slot[corner] = array
    return stack


def _without_padding(padded: np.ndarray) -> np.ndarray:
    filled = np.nonzero(~np.isnan(padded))
    corner = tuple(slice(indices.max() + 1) for indices in filled)
    return padded[corner]
