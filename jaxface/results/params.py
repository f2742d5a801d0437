"""Kept parameters within the results: their bytes in `params`, and for each setting and fold where they lie."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from jaxface.base.errors import InputError, some
from jaxface.interfaces.records import Params

_MOST_REMEMBERED = 50_000
# For the trials that this process has run, by key: what puts their leaves back in the user's own containers.
_TO_TREE: dict[int, Callable[[Params], Any]] = {}


def remember(trial: int, to_tree: Callable[[Params], Any]) -> None:
    _TO_TREE[trial] = to_tree
    if len(_TO_TREE) > _MOST_REMEMBERED:
        del _TO_TREE[next(iter(_TO_TREE))]


def pack(kept: Mapping[tuple[int, int], Params], trials: np.ndarray, folds: int) -> dict[str, Any]:
    """Variables for the parameters of each (trial, fold). `trials` has each setting's."""
    pieces = []
    offset = 0
    layouts = {}
    for place, params in sorted(kept.items()):
        leaves = []
        for path, leaf in zip(params.paths, params.leaves, strict=True):
            leaves.append({"path": path, "dtype": leaf.dtype.str, "shape": leaf.shape, "offset": offset})
            pieces.append(np.frombuffer(leaf.tobytes(), np.uint8))
            offset += leaf.nbytes
        layouts[place] = json.dumps(leaves)
    table = [[layouts[trial, fold] for fold in range(folds)] for trial in trials.tolist()]
    return {
        "params": ("params_byte", np.concatenate(pieces or [np.zeros(1, np.uint8)])),
        "params_layout": (("setting", "fold"), np.array(table, object)),
    }


def get_params(results: xr.Dataset, setting: int = 0, fold: int = 0) -> Any:
    """Give the parameters that one setting was tested with on one fold.

    Args:
        results: of a sweep that was run with `keep_params=True`.
        setting, fold: their numbers.

    Returns:
        A pytree of NumPy arrays, each with a leading axis of seeds. A setting with no randomness has one seed.
        In the process that ran the sweep, the arrays come in your own containers, and for a stateful network as
        `(params, state)`. In any other they come in plain dicts and lists, since opening results imports no code.

    Example:
        >>> layers = jaxface.get_params(results, setting=0, fold=1)
        >>> layers[-1].bias.shape  # 2 seeds, 4 classes
        (2, 4)
    """
    if "params_layout" not in results:
        raise InputError("these results hold no parameters; run the sweep with keep_params=True.")
    for name, number in (("setting", setting), ("fold", fold)):
        if number not in results[name].values:
            raise InputError(f"there is no {name} {number}; the results have {some(results[name].values)}.")
    chosen = results.sel(setting=setting, fold=fold)
    layout = json.loads(chosen["params_layout"].item())
    if not layout:
        raise InputError("this model's parameters are no plain arrays, and jaxface pickles nothing, so none were kept.")
    content = results["params"].values
    leaves = [np.ndarray(leaf["shape"], leaf["dtype"], content, leaf["offset"]).copy() for leaf in layout]
    params = Params([leaf["path"] for leaf in layout], leaves)
    return _TO_TREE.get(chosen["trial"].item(), Params.tree)(params)
