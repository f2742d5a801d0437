"""The units of work that are run, shipped and stored whole."""

from typing import NamedTuple

import numpy as np

from jaxface.engine.networks import Recipe
from jaxface.engine.tiling import Tiling
from jaxface.features.front import Front
from jaxface.spec.schema import Setting

# A finished job as plain arrays. A name such as `basis@123` is an exhibit of the setting whose key is 123.
Outcome = dict[str, np.ndarray]


class Block(NamedTuple):
    """Runs on one fold that share their inputs and, for networks, one program. `fold` counts outer folds first.

    Run i has `settings[which[i]]` and `seeds[i]`, which is −1 where nothing is random.
    `shown` lists the runs whose weights the report may draw.
    """

    fold: int
    front: Front
    settings: list[Setting]
    keys: list[int]
    which: np.ndarray
    seeds: np.ndarray
    seconds: float
    recipe: Recipe | None = None
    tiling: Tiling | None = None
    shown: np.ndarray = np.zeros(0, int)


class Baselines(NamedTuple):
    """The majority class and the nearest neighbour on one outer fold."""

    fold: int
    front: Front
    seconds: float = 0.01


class Display(NamedTuple):
    """What the report may draw of one front, fitted on the first fold. `faces` allows a real face."""

    front: Front
    key: int
    faces: bool
    fold: int = 0
    seconds: float = 0.01


Job = Block | Baselines | Display
